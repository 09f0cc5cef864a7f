import { LIMITS, type Cursor, type From, type JsonPage, type Result } from '@tidewire/protocol'
import { refusalOf, type Hub, type Reader } from './hub.js'

export interface PollBody {
  subscriptions: { channel: string; from?: From; mustExist?: boolean; withStart?: boolean }[]
  /** In seconds. */
  wait?: number
}

type PollResult = Result<JsonPage & { start?: Cursor }>

interface NodeRequest {
  destroyed?: boolean
  once?(event: 'close', listener: () => void): void
}

const hasNews = (result: PollResult) =>
  'error' in result || Boolean(result.messages.length > 0 || result.gap || result.ended || result.start)

/** Answers once any subscription has news, or the wait is over. `undefined`: the connection was dropped. */
export function poll(hub: Hub, body: PollBody, request: Request): Promise<PollResult[] | undefined> {
  const { subscriptions, wait = 0 } = body
  const reads = subscriptions.map(({ channel, from, mustExist, withStart }): (() => PollResult) => {
    try {
      const start = hub.log(channel).start(from, mustExist)
      return () => ({ ...hub.log(channel).after(start, LIMITS.page), ...(withStart && { start }) })
    } catch (error) {
      return () => ({ error: refusalOf(error) })
    }
  })
  const read = () => reads.map((readOne) => readOne())

  return new Promise((resolve) => {
    const timer = setTimeout(() => finish(read()), wait * 1000)
    const reader: Reader = {
      channels: () => subscriptions.map(({ channel }) => channel),
      wake() {
        const results = read()
        if (wait === 0 || results.some(hasNews)) finish(results)
      },
      drop: () => finish(undefined),
    }
    function finish(results: PollResult[] | undefined) {
      clearTimeout(timer)
      hub.readers.delete(reader)
      resolve(results)
    }
    hub.readers.add(reader)
    onAbandoned(request, () => reader.drop())
    reader.wake()
  })
}

/** msw does not abort the signal of a request from `node:http`, but it keeps Node's own request under a symbol. */
function onAbandoned(request: Request, listener: () => void): void {
  request.signal.addEventListener('abort', listener)
  const key = Object.getOwnPropertySymbols(request).find(({ description }) => description === 'kRawRequest')
  const raw = key && (Reflect.get(request, key) as NodeRequest | undefined)
  if (raw?.destroyed) listener()
  else raw?.once?.('close', listener)
}
