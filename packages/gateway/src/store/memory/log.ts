import { compareIds, originOf, type Payload, type Position } from '@tidewire/protocol/internal'
import type { Entry, Query, Range, Retention, Snapshot } from '../store.js'

export interface KeptEntry extends Entry {
  readonly log: Log
  readonly bytes: number
}

/** One channel's history in memory. */
export class Log {
  head: Position
  endedAfter: Position | undefined
  retention: Retention
  expiresAt = 0
  #bytes = 0
  /** Those before `#start` are gone; they are cut off in bulk, because `shift` is slow on long arrays. */
  #entries: (KeptEntry | undefined)[] = []
  #start = 0

  constructor(epoch: string, retention: Retention) {
    this.head = originOf(epoch)
    this.retention = retention
  }

  get length(): number {
    return this.#entries.length - this.#start
  }

  get oldest(): KeptEntry | undefined {
    return this.#entries[this.#start]
  }

  /** The position that an entry appended at `now` gets. IDs never go back, even if the clock does. */
  next(now: number, tag: string): Position {
    const { epoch, ms, seq, count } = this.head
    return { epoch, ms: Math.max(now, ms), seq: now > ms ? 0 : seq + 1, count: count + 1, tag }
  }

  append(position: Position, payload: Payload | null, sender: string | undefined): KeptEntry {
    const bytes = payload === null ? 0 : Buffer.byteLength(payload)
    const entry = { position, previous: this.head, payload, sender, log: this, bytes }
    if (payload === null) this.endedAfter = this.head
    this.head = position
    this.#bytes += bytes
    this.#entries.push(entry)
    return entry
  }

  /** Whether the oldest entry is past a limit of retention. */
  overflows(now: number): boolean {
    if (!this.oldest) return false
    const { maxMessages, maxAgeSeconds, maxBytes } = this.retention
    const messages = this.length - (this.endedAfter ? 1 : 0)
    const aged = this.oldest.position.ms < now - maxAgeSeconds * 1000
    return aged || messages > maxMessages || (this.#bytes > maxBytes && messages > 1)
  }

  removeOldest(): KeptEntry {
    const entry = this.oldest!
    this.#entries[this.#start++] = undefined
    this.#bytes -= entry.bytes
    if (this.#start > this.length) {
      this.#entries = this.#entries.slice(this.#start)
      this.#start = 0
    }
    return entry
  }

  read(query: Query): Snapshot {
    return { head: this.head, endedAfter: this.endedAfter, length: this.length, entries: this.#select(query) }
  }

  #select(query: Query): Entry[] {
    if ('until' in query) return this.#walk(this.#indexAfter(query.until) - 1, -1, query).reverse()
    if ('after' in query) {
      return this.#walk(
        query.after.epoch === this.head.epoch ? this.#indexAfter(query.after) : this.#start,
        1,
        query,
      )
    }
    const back = query.last && query.last + (this.endedAfter ? 1 : 0)
    return this.#walk(Math.max(this.#start, this.#entries.length - back), 1, query)
  }

  #walk(index: number, step: 1 | -1, { limit, maxBytes }: Range): Entry[] {
    const found: Entry[] = []
    for (let bytes = 0; found.length < limit && bytes < maxBytes; index += step) {
      const entry = this.#entries[index]
      if (!entry) break
      found.push(entry)
      bytes += entry.bytes
    }
    return found
  }

  #indexAfter(position: Position): number {
    let [low, high] = [this.#start, this.#entries.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if (compareIds(this.#entries[middle]!.position, position) > 0) high = middle
      else low = middle + 1
    }
    return low
  }
}
