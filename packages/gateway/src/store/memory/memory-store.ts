import { TidewireError } from '@tidewire/protocol'
import { EPOCH_LENGTH, randomText, type Position, type Runtime } from '@tidewire/protocol/internal'
import { channelEnded, redeem, scopedKey, type Receipt } from '../receipt.js'
import type { Append, Appended, Channel, FeedListener, Lifetimes, Query, Snapshot, Store } from '../store.js'
import { Log, type KeptEntry } from './log.js'
import { RecentKeys } from './recent-keys.js'

export interface MemoryStoreOptions extends Lifetimes {
  embeddedStoreBytes: number
}

/** Roughly what the heap spends on an entry besides its payload, and on an empty channel. */
const ENTRY_OVERHEAD = 250
const CHANNEL_OVERHEAD = 500
const SWEEP_MS = 10_000

/** The embedded store: the same chains as in Redis, in this process alone. */
export class MemoryStore implements Store {
  readonly ready = true
  readonly #options: MemoryStoreOptions
  readonly #runtime: Runtime
  readonly #logs = new Map<string, Log>()
  /** Every channel's entries, oldest first. */
  readonly #entries = new Set<KeptEntry>()
  readonly #receipts: RecentKeys<Receipt>
  readonly #entryKeys: RecentKeys<Position>
  readonly #listeners: FeedListener[] = []
  #onNotice: ((notice: string) => void) | undefined
  #bytes = 0
  #cancelSweep: (() => void) | undefined

  constructor(options: MemoryStoreOptions, runtime: Runtime) {
    this.#options = options
    this.#runtime = runtime
    this.#receipts = new RecentKeys(options.idempotencyWindowSeconds * 1000)
    this.#entryKeys = new RecentKeys(options.idempotencyWindowSeconds * 1000)
  }

  async append(appends: Append[]): Promise<(Appended | TidewireError)[]> {
    const now = this.#runtime.now()
    this.#receipts.age(now)
    this.#entryKeys.age(now)
    return appends.map((append) => {
      const key = scopedKey(append, 'append', append.key)
      const receipt = this.#receipts.get(key) ?? this.#apply(append, now)
      if (receipt instanceof Error) return receipt
      this.#receipts.set(key, receipt)
      return redeem(receipt, append)
    })
  }

  async read(channel: Channel, query: Query): Promise<Snapshot> {
    const now = this.#runtime.now()
    const log = this.#open(channel, now)
    if (log instanceof Error) throw log
    this.#use(log, now)
    return log.read(query)
  }

  watch(listener: FeedListener): void {
    this.#listeners.push(listener)
  }

  async announce(notice: string): Promise<void> {
    this.#onNotice?.(notice)
  }

  onNotice(listener: (notice: string) => void): void {
    this.#onNotice = listener
  }

  async close(): Promise<void> {
    this.#cancelSweep?.()
    this.#listeners.length = 0
  }

  #apply(append: Append, now: number): Receipt | TidewireError {
    const log = this.#open(append.channel, now)
    if (log instanceof Error) return log
    const receipt: Receipt = {
      size: append.entries.length,
      previous: log.head,
      first: log.next(now, append.tag),
    }
    for (const [index, { payload, key }] of append.entries.entries()) {
      const entryKey = key === undefined ? undefined : scopedKey(append, 'entry', key)
      const known = payload === null ? log.endedAfter && log.head : entryKey && this.#entryKeys.get(entryKey)
      if (known) {
        ;(receipt.duplicates ??= new Map()).set(index, known)
        continue
      }
      if (log.endedAfter) return channelEnded(append.channel.name)
      const entry = log.append(log.next(now, append.tag), payload, append.sender)
      if (entryKey) this.#entryKeys.set(entryKey, entry.position)
      this.#entries.add(entry)
      this.#bytes += entry.bytes + ENTRY_OVERHEAD
    }
    this.#use(log, now)
    this.#makeRoom()
    if (log.head !== receipt.previous) {
      for (const listener of this.#listeners) listener.appended(append.channel.name, append.tag)
    }
    return receipt
  }

  #open({ name, retention }: Channel, now: number): Log | TidewireError {
    let log = this.#logs.get(name)
    if (log && log.expiresAt > now) return Object.assign(log, { retention })
    if (log) this.#forget(name, log)
    if (this.#logs.size * CHANNEL_OVERHEAD > this.#options.embeddedStoreBytes / 2) {
      const message = `The embedded store is full, with ${this.#logs.size} channels. Raise limits.embeddedStoreBytes, or use Redis.`
      return new TidewireError('limit_exceeded', message, { outcome: 'not-stored' })
    }
    log = new Log(randomText(this.#runtime, EPOCH_LENGTH), retention)
    this.#logs.set(name, log)
    this.#bytes += CHANNEL_OVERHEAD
    this.#cancelSweep ??= this.#runtime.after(SWEEP_MS, () => this.#sweep())
    return log
  }

  #use(log: Log, now: number): void {
    const { idleChannelSeconds, emptyChannelSeconds } = this.#options
    const seconds = log.head.count
      ? Math.max(idleChannelSeconds, log.retention.maxAgeSeconds)
      : emptyChannelSeconds
    log.expiresAt = now + seconds * 1000
    this.#trim(log, now)
  }

  #trim(log: Log, now: number): void {
    while (log.overflows(now)) this.#removeOldest(log)
  }

  #removeOldest(log: Log): void {
    const entry = log.removeOldest()
    this.#entries.delete(entry)
    this.#bytes -= entry.bytes + ENTRY_OVERHEAD
  }

  /** Frees a little extra, because finding the front of a `Set` is slow after many deletions. */
  #makeRoom(): void {
    if (this.#bytes <= this.#options.embeddedStoreBytes) return
    for (const entry of this.#entries) {
      if (this.#bytes <= this.#options.embeddedStoreBytes * 0.98) return
      this.#removeOldest(entry.log)
    }
  }

  #forget(name: string, log: Log): void {
    while (log.oldest) this.#removeOldest(log)
    this.#logs.delete(name)
    this.#bytes -= CHANNEL_OVERHEAD
  }

  #sweep(): void {
    const now = this.#runtime.now()
    for (const [name, log] of this.#logs) {
      if (log.expiresAt <= now) this.#forget(name, log)
      else this.#trim(log, now)
    }
    this.#cancelSweep = this.#logs.size > 0 ? this.#runtime.after(SWEEP_MS, () => this.#sweep()) : undefined
  }
}
