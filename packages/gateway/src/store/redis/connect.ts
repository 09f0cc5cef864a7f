import { TidewireError } from '@tidewire/protocol'
import { Redis, type RedisOptions } from 'ioredis'
import { SCRIPTS, type Scripted } from './scripts.js'

export type Connection = Redis & Scripted

/** A link that owes a reply for this long is taken for dead. Without it, ioredis would wait for ever. */
const SILENCE_MS = 4000

const OPTIONS = {
  protocol: 2,
  lazyConnect: true,
  connectTimeout: SILENCE_MS,
  socketTimeout: SILENCE_MS,
  disconnectTimeout: 0,
  maxLoadingRetryTime: 500,
  retryStrategy: (failures) => Math.min(1000, failures * 50),
  // Commands fail with their link. ioredis would otherwise hold them, and send them long after their callers gave up.
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  // A primary that has been demoted says so only when written to.
  reconnectOnError: (error) => error.message.startsWith('READONLY'),
  scripts: SCRIPTS,
} satisfies RedisOptions

/** A connection that is not yet open. Once opened, it reconnects by itself. */
export function createConnection(url: string): Connection {
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url)) {
    throw new TidewireError(
      'invalid_request',
      'The Redis URL must look like redis://[user:password@]host:port or rediss://….',
    )
  }
  return new Redis(url, OPTIONS) as Connection
}
