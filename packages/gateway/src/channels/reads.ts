import type { Distribution } from './tally.js'
import type { Channel, Query, Snapshot, Store } from '../store/store.js'

const MAX_IN_FLIGHT = 128

/** Reads the store, a bounded number at a time, so that a mass reconnect cannot fill the heap with replies. */
export class Reads {
  readonly #store: Store
  readonly #latency: Distribution
  #inFlight = 0
  /** Two stacks make the queue, because `shift` is slow on long arrays. */
  #arrived: (() => void)[] = []
  #leaving: (() => void)[] = []

  constructor(store: Store, latency: Distribution) {
    this.#latency = latency
    this.#store = store
  }

  async read(channel: Channel, query: Query): Promise<Snapshot> {
    if (this.#inFlight < MAX_IN_FLIGHT) this.#inFlight++
    else await new Promise<void>((resolve) => this.#arrived.push(resolve))
    const start = performance.now()
    try {
      return await this.#store.read(channel, query)
    } finally {
      this.#latency.add(performance.now() - start)
      if (this.#leaving.length === 0)
        [this.#leaving, this.#arrived] = [this.#arrived.reverse(), this.#leaving]
      const next = this.#leaving.pop()
      if (next) next()
      else this.#inFlight--
    }
  }
}
