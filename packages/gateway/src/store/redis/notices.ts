import { randomText, TAG_LENGTH } from '@tidewire/protocol/internal'
import { storeError } from './errors.js'
import type { FeedContext } from './feed.js'
import { partitionOf } from './keys.js'

/** What the feed rings for a notice. No channel can have this name. */
export const NOTICES = '*'

const PARTITION = partitionOf(NOTICES)
const RETRY_MS = 1000

/** Words for every gateway. They have a stream of their own, so that a gateway that missed the ring still reads them. */
export class Notices {
  readonly #context: Omit<FeedContext, 'listener'>
  readonly #onNotice: (notice: string) => void
  #lastId: string | undefined
  #reading: Promise<void> = Promise.resolve()
  #retry: NodeJS.Timeout | undefined

  constructor(context: Omit<FeedContext, 'listener'>, onNotice: (notice: string) => void) {
    this.#context = context
    this.#onNotice = onNotice
  }

  async announce(notice: string): Promise<void> {
    const { topology, keys, runtime } = this.#context
    await topology.client
      .tidewireAnnounce([
        keys.notices(PARTITION),
        keys.feed(PARTITION),
        notice,
        NOTICES,
        randomText(runtime, TAG_LENGTH),
      ])
      .catch((error: unknown) => {
        throw storeError(error)
      })
  }

  /** Reads what is new. The first time, it only finds the end. */
  check(): Promise<void> {
    return (this.#reading = this.#reading.then(() => this.#read()))
  }

  async #read(): Promise<void> {
    const { client } = this.#context.topology
    const key = this.#context.keys.notices(PARTITION)
    try {
      this.#lastId ??= (await client.xrevrange(key, '+', '-', 'COUNT', 1))[0]?.[0] ?? '0-0'
      for (const [id, [, notice = '']] of await client.xrange(key, `(${this.#lastId}`, '+')) {
        this.#lastId = id
        this.#onNotice(notice)
      }
    } catch {
      // A client that is not ready restarts the feeds when it is, and they call `check`.
      clearTimeout(this.#retry)
      if (client.status === 'ready') this.#retry = setTimeout(() => void this.check(), RETRY_MS).unref()
    }
  }
}
