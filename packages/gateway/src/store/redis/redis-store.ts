import { setTimeout as sleep } from 'node:timers/promises'
import { TidewireError } from '@tidewire/protocol'
import { EPOCH_LENGTH, randomText, TAG_LENGTH, type Payload, type Runtime } from '@tidewire/protocol/internal'
import type { Logger } from '../../logger.js'
import { channelEnded, redeem, scopedKey } from '../receipt.js'
import type { Append, Appended, Channel, FeedListener, Lifetimes, Query, Snapshot, Store } from '../store.js'
import { parseAddress } from './address.js'
import { isRefusal, storeError } from './errors.js'
import { Feed } from './feed.js'
import { idOf, parseEntries, parseHead, parseReceipt } from './format.js'
import { Health } from './health.js'
import { Keys, partitionOf, recordField } from './keys.js'
import { Notices, NOTICES, NOTICES_PARTITION } from './notices.js'
import { Replication } from './replication.js'
import type { Scripted } from './scripts.js'
import { createTopology, type Topology } from './topology.js'

export interface RedisStoreOptions extends Lifetimes {
  url: string
  keyPrefix: string
  minReplicas?: number
}

/** An append whose reply was lost is sent again for this long, to learn what became of it. */
const DOUBT_MS = 2000
const RETRY_MS = 50

const kindOf = (payload: Payload | null) => (payload === null ? 'e' : typeof payload === 'string' ? 'j' : 'b')

const toArgument = (payload: Payload | null) =>
  payload instanceof Uint8Array
    ? Buffer.from(payload.buffer, payload.byteOffset, payload.length)
    : (payload ?? '')

export class RedisStore implements Store {
  readonly #options: RedisStoreOptions
  readonly #runtime: Runtime
  readonly #keys: Keys
  readonly #topology: Topology
  /** With `minReplicas`, appends have connections of their own, since WAIT would hold up reads. */
  readonly #publishing: Topology
  readonly #replication: Replication | undefined
  readonly #notices: Notices
  #onNotice: ((notice: string) => void) | undefined
  readonly #feeds: Feed[]
  readonly #health: Health
  #listener: FeedListener | undefined

  static async open(options: RedisStoreOptions, runtime: Runtime, logger: Logger): Promise<RedisStore> {
    const store = new RedisStore(options, runtime, logger)
    try {
      await store.#open()
    } catch (error) {
      await store.close()
      throw error
    }
    return store
  }

  private constructor(options: RedisStoreOptions, runtime: Runtime, logger: Logger) {
    const address = parseAddress(options.url)
    const [topology, keys, health] = [
      createTopology(address),
      new Keys(options.keyPrefix),
      new Health(logger),
    ]
    const notices = new Notices({ topology, keys, health, runtime }, (notice) => this.#onNotice?.(notice))
    const listener: FeedListener = {
      appended: (channel, tag) =>
        channel === NOTICES ? void notices.check() : this.#listener?.appended(channel, tag),
      interrupted: (affects) => {
        if (affects(NOTICES)) void notices.check()
        this.#listener?.interrupted(affects)
      },
    }
    this.#notices = notices
    this.#publishing = options.minReplicas ? createTopology(address) : topology
    this.#replication = options.minReplicas ? new Replication(options.minReplicas, health) : undefined
    this.#options = options
    this.#runtime = runtime
    this.#keys = keys
    this.#topology = topology
    this.#health = health
    this.#feeds = topology.spans.map((span) => new Feed({ topology, keys, health, runtime, listener }, span))
  }

  get ready(): boolean {
    return this.#health.ready
  }

  append(appends: Append[]): Promise<(Appended | TidewireError)[]> {
    return Promise.all(appends.map((append) => this.#append(append)))
  }

  async read(channel: Channel, query: Query): Promise<Snapshot> {
    const args = [this.#keys.stream(channel.name), ...this.#channelArguments(channel)]
    args.push(`${query.limit}`, `${query.maxBytes}`)
    if ('last' in query) args.push('last', `${query.last}`)
    else if ('after' in query) args.push('after', idOf(query.after), query.after.epoch)
    else args.push('until', idOf(query.until))
    const [head, length, ...fields] = await this.#topology.client
      .tidewireReadBuffer(args)
      .catch((error: unknown) => {
        this.#health.noteRefusal(error)
        throw storeError(error)
      })
    const entries = parseEntries(fields)
    return { ...parseHead(head.toString()), length, entries: 'until' in query ? entries.reverse() : entries }
  }

  watch(listener: FeedListener): void {
    this.#listener = listener
  }

  async announce(notice: string): Promise<void> {
    const keys = [this.#keys.notices(NOTICES_PARTITION), this.#keys.feed(NOTICES_PARTITION)]
    const args = [...keys, notice, NOTICES, randomText(this.#runtime, TAG_LENGTH)]
    await this.#write(NOTICES_PARTITION, (redis) => redis.tidewireAnnounce(args)).catch((error: unknown) => {
      throw error instanceof TidewireError ? error : storeError(error)
    })
  }

  onNotice(listener: (notice: string) => void): void {
    this.#onNotice = listener
  }

  async close(): Promise<void> {
    this.#health.close()
    for (const feed of this.#feeds) feed.close()
  }

  async #open(): Promise<void> {
    await Promise.all([...new Set([this.#topology, this.#publishing])].map((each) => this.#health.open(each)))
    await this.#health.checkRights(this.#topology, this.#keys.feed(0))
    const started = Promise.all(this.#feeds.map((feed) => feed.start()))
    if (this.ready) await Promise.all([started, this.#notices.check()])
    this.#health.startLogging()
    // It may have come back to another server. A feed that starts again also has the readers check their channels.
    this.#topology.client.on('ready', () => this.#feeds.forEach((feed) => feed.redial()))
  }

  async #append(append: Append): Promise<Appended | TidewireError> {
    const args = this.#appendArguments(append)
    let giveUpAt: number | undefined
    for (;;) {
      const sent = this.#publishing.client.status === 'ready'
      try {
        const reply = await this.#write(partitionOf(append.channel.name), (redis) =>
          redis.tidewireAppend(args),
        )
        return reply === 'ended' ? channelEnded(append.channel.name) : redeem(parseReceipt(reply), append)
      } catch (error) {
        if (error instanceof TidewireError) return error
        this.#health.noteRefusal(error)
        if (sent && !isRefusal(error)) giveUpAt ??= performance.now() + DOUBT_MS
        if (giveUpAt === undefined) return storeError(error, 'not-stored')
        if (performance.now() > giveUpAt) return storeError(error, 'unknown')
      }
      await sleep(RETRY_MS)
    }
  }

  async #write<T>(partition: number, write: (redis: Scripted) => Promise<T>): Promise<T> {
    if (!this.#replication) return write(this.#publishing.client)
    const primary = this.#publishing.primary(partition)
    return this.#replication.confirm(primary, () => write(primary))
  }

  #appendArguments(append: Append): (string | Buffer)[] {
    const { channel, entries, tag, sender } = append
    const partition = partitionOf(channel.name)
    const args: (string | Buffer)[] = [
      this.#keys.stream(channel.name),
      this.#keys.feed(partition),
      ...this.#keys.records(partition),
      ...this.#channelArguments(channel),
      channel.name,
      tag,
      sender ?? '',
      recordField(scopedKey(append, 'append', append.key)),
      `${this.#options.idempotencyWindowSeconds * 1000}`,
      entries.map(({ payload }) => kindOf(payload)).join(''),
    ]
    for (const { payload } of entries) args.push(toArgument(payload))
    if (entries.some(({ key }) => key !== undefined)) {
      for (const { key } of entries)
        args.push(key === undefined ? '' : recordField(scopedKey(append, 'entry', key)))
    }
    return args
  }

  /** What `channel.lua` takes. */
  #channelArguments({ retention: { maxMessages, maxAgeSeconds, maxBytes } }: Channel): [string, string] {
    const { idleChannelSeconds, emptyChannelSeconds } = this.#options
    return [
      randomText(this.#runtime, EPOCH_LENGTH),
      `${maxMessages} ${maxAgeSeconds * 1000} ${maxBytes} ${idleChannelSeconds * 1000} ${emptyChannelSeconds * 1000}`,
    ]
  }
}
