// No server, no idempotency and no readers: what storing alone costs through ioredis.
import { Redis } from 'ioredis'

export function publisher(url) {
  const redis = new Redis(url, { enableAutoPipelining: true })
  return (stream, data) => redis.xadd(stream, 'MAXLEN', '~', 10_000, '*', 'data', JSON.stringify(data))
}

export async function entriesAdded(redis, stream) {
  const fields = await redis.xinfo('STREAM', stream)
  return fields[fields.indexOf('entries-added') + 1]
}

export const countStored = ({ redis }, channel) => entriesAdded(redis, channel)
