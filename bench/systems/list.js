// The queue that came before streams. A job waits in its worker's own list until it is done, but
// nothing here returns a dead worker's jobs, retries a failed one or refuses a repeated publish.
import { Redis } from 'ioredis'

export function publisher(url) {
  const redis = new Redis(url, { enableAutoPipelining: true })
  return (list, data) => redis.lpush(list, JSON.stringify(data))
}

async function runJobs(redis, list, running, onData) {
  let job = await redis.brpoplpush(list, running, 0)
  for (;;) {
    await onData(JSON.parse(job))
    const [, [error, next]] = await redis.pipeline().lrem(running, 1, job).brpoplpush(list, running, 0).exec()
    if (error) throw error
    job = next
  }
}

export async function consume(url, list, concurrency, onData) {
  for (let slot = 0; slot < concurrency; slot++) {
    // A blocking pop holds its connection, so each slot has its own.
    const redis = new Redis(url, { lazyConnect: true })
    await redis.connect()
    void runJobs(redis, list, `${list}:running:${slot}`, onData)
  }
}

export const countStored = ({ redis }, list) => redis.llen(list)
