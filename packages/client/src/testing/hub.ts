import { assertChannel, TidewireError, type ErrorBody } from '@tidewire/protocol'
import { ChannelLog } from './channel-log.js'

/** A socket, or a poll that is waiting. */
export interface Reader {
  /** One for each of its subscriptions. */
  channels(): string[]
  /** There may be something new to read. */
  wake(): void
  drop(): void
}

/** The state that a test gateway's socket and routes share. */
export class Hub {
  readonly readers = new Set<Reader>()
  online = true
  readonly #logs = new Map<string, ChannelLog>()
  #waking = false

  /** Look it up at each use: a reset replaces it. */
  log(channel: string): ChannelLog {
    assertChannel(channel)
    let log = this.#logs.get(channel)
    if (!log) this.#logs.set(channel, (log = new ChannelLog(channel, () => this.#wake())))
    return log
  }

  reset(channel?: string): void {
    if (channel === undefined) this.#logs.clear()
    else {
      assertChannel(channel)
      this.#logs.delete(channel)
    }
    this.#wake()
  }

  drop(): void {
    for (const reader of this.readers) reader.drop()
  }

  /** On a promise, which no test's fake clock holds back. */
  #wake(): void {
    if (this.#waking) return
    this.#waking = true
    void Promise.resolve().then(() => {
      this.#waking = false
      for (const reader of this.readers) reader.wake()
    })
  }
}

/** A refusal, as it is sent. Anything else is a fault, and is thrown on. */
export function refusalOf(error: unknown): ErrorBody {
  if (error instanceof TidewireError) return error.toJSON()
  throw error
}
