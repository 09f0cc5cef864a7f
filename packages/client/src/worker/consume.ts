import { invalid } from '../options.js'
import type { Client } from '../types.js'
import { GroupWorker } from './group-worker.js'
import { WORKER_HOST, type WorkerHost } from './host.js'
import { resolveSettings } from './settings.js'
import type { ConsumeOptions, Handler, Worker } from './types.js'

/** Starts a worker, which calls `handler` with its share of the group's messages until it is closed. */
export function consume<T = unknown>(
  client: Client,
  channel: string,
  options: ConsumeOptions,
  handler: Handler<T>,
): Worker {
  const host = (Object(client) as { [WORKER_HOST]?: WorkerHost })[WORKER_HOST]
  if (!host) throw invalid('client must come from createClient()', client)
  return new GroupWorker(host, resolveSettings(host.runtime, channel, options, handler as Handler))
}
