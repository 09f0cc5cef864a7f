import { Checker } from '../support/checker.js'

const epochOf = (cursor) => cursor.slice(8, 18)

/** One channel of the steady traffic: what was published to it and what came out, and the verdict on both. */
export class SteadyChannel {
  #checker = new Checker()
  #calls = []
  #seen = new Set()
  #marks = new Set()
  #acknowledgedCursors = []
  /** How many messages each publisher has sent. They are numbered from 1. */
  sent = 0
  /** By publisher, the last number that was acknowledged. */
  acknowledged = []
  /** `{ subscription, received, gaps, error }`, where `received` has the last number from each publisher. */
  readers = []
  failed = 0

  constructor(name) {
    this.name = name
  }

  /** Sends one message from each client. */
  publish(clients) {
    this.sent++
    for (const [publisher, client] of clients.entries()) {
      const data = { publisher, n: this.sent }
      const call = client.publish(this.name, data, { timeoutMs: 60_000 })
      call.then(
        ({ cursor }) => {
          this.acknowledged[publisher] = data.n
          this.#acknowledgedCursors.push(cursor)
        },
        () => this.failed++,
      )
      this.#calls.push(this.#checker.publish(`publisher ${publisher}`, data, call))
    }
  }

  async subscribe(client, index) {
    const reader = { received: [], gaps: [] }
    const onGap = (gap) => {
      record.gap(gap)
      reader.gaps.push(gap.reason)
      this.#marks.add(gap.cursor)
    }
    reader.subscription = client.subscribe(this.name, { onGap })
    await reader.subscription.ready
    const record = this.#checker.subscriber(`subscriber ${index}`, reader.subscription.cursor)
    this.readers[index] = reader
    const read = async () => {
      for await (const message of reader.subscription) {
        record.message(message)
        reader.received[message.data.publisher] = message.data.n
        this.#seen.add(message.cursor)
      }
    }
    read().catch((error) => (reader.error = error))
  }

  /** The cursors that a group must have had. Trimming waits for groups, so only other causes excuse a loss. */
  owed(stored, cause = 'trim') {
    const kept = stored.map(({ cursor }) => cursor)
    return cause === 'trim' ? [...new Set([...this.#acknowledgedCursors, ...kept])] : kept
  }

  settled() {
    return Promise.all(this.#calls)
  }

  /**
   * Throws on a breach of the promise, and returns how many acknowledged messages Redis no longer has. `cause`
   * excuses only what is really missing from `stored`, so that a gap anywhere else counts as false.
   */
  verify(stored, head, cause) {
    const kept = new Set(stored.map(({ cursor }) => cursor))
    const lost = this.#acknowledgedCursors.filter((cursor) => !kept.has(cursor))
    const gone = [...this.#seen].filter((cursor) => !kept.has(cursor))
    // A subscriber can also stand at the origin of a history, and that is wiped with it.
    const origins = [...this.#marks].filter((cursor) => epochOf(cursor) !== epochOf(head))
    if (cause) this.#checker.removed(cause, [...lost, ...gone, ...origins])
    this.#checker.stream(stored)
    this.#checker.verify(head)
    return lost.length
  }
}
