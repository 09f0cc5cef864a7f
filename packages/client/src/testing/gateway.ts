import { fromJson } from '../http/history.js'
import { invalid, resolveOptions } from '../options.js'
import { Hub } from './hub.js'
import { routeHandlers } from './routes.js'
import { socketHandler } from './socket.js'
import type { TestGateway, TestGatewayOptions } from './types.js'

/** msw intercepts by replacing the global `WebSocket`, and Node 20 has none. It is called only for a real socket. */
function MissingWebSocket(url: string): never {
  throw new Error(
    `No msw handler took the WebSocket to ${url}. Check the url, and call server.listen() first.`,
  )
}

/** A gateway in memory, as msw handlers. Make it before msw starts to listen. */
export function createTestGateway(options: TestGatewayOptions = {}): TestGateway {
  const baseUrl = resolveOptions(options).baseUrl()
  const hub = new Hub()
  globalThis.WebSocket ??= MissingWebSocket as unknown as typeof WebSocket

  return {
    handlers: [socketHandler(hub, baseUrl), ...routeHandlers(hub, baseUrl)],
    publish: (channel, data, options = {}) => hub.log(channel).append(data, options),
    published: <T>(channel: string) =>
      structuredClone(hub.log(channel).messages).map((message) => fromJson(message).data as T),
    end: (channel) => hub.log(channel).end(),
    subscribers: (channel) =>
      [...hub.readers]
        .flatMap((reader) => reader.channels())
        .filter((name) => channel === undefined || name === channel).length,
    drop: () => hub.drop(),
    goOffline() {
      hub.online = false
      hub.drop()
    },
    goOnline() {
      hub.online = true
    },
    trim(channel, keep) {
      if (!Number.isInteger(keep) || keep < 0) throw invalid('keep must be a whole number from 0', keep)
      hub.log(channel).trim(keep)
    },
    reset: (channel) => hub.reset(channel),
  }
}
