import { setTimeout as sleep } from 'node:timers/promises'
import { TidewireError } from '@tidewire/protocol'
import { EPOCH_LENGTH, randomText, TAG_LENGTH, type Payload, type Runtime } from '@tidewire/protocol/internal'
import type { Logger } from '../../logger.js'
import { backlogFull } from '../group-errors.js'
import { bellOf, type Group, type GroupLimits, type GroupStore } from '../group-store.js'
import { channelEnded, redeem, scopedKey } from '../receipt.js'
import type { Append, Appended, Channel, FeedListener, Lifetimes, Query, Snapshot, Store } from '../store.js'
import { parseAddress } from './address.js'
import { isRefusal, storeError } from './errors.js'
import { Feed } from './feed.js'
import { idOf, parseEntries, parseHead, parseReceipt } from './format.js'
import { Health } from './health.js'
import { Keys, partitionOf, recordField } from './keys.js'
import { Notices, NOTICES, NOTICES_PARTITION } from './notices.js'
import { RedisCatalog } from './redis-catalog.js'
import { RedisGroups } from './redis-groups.js'
import { RedisRoster } from './redis-roster.js'
import { Replication } from './replication.js'
import type { GroupScript, Scripted } from './scripts.js'
import { createTopology, type Topology } from './topology.js'

export interface RedisStoreOptions extends Lifetimes, GroupLimits {
  url: string
  keyPrefix: string
  minReplicas?: number
}

/** An append whose reply was lost is sent again for this long, to learn what became of it. */
const DOUBT_MS = 2000
const RETRY_MS = 50
const BACKLOG = 'backlog '

const kindOf = (payload: Payload | null) => (payload === null ? 'e' : typeof payload === 'string' ? 'j' : 'b')

const toArgument = (payload: Payload | null) =>
  payload instanceof Uint8Array
    ? Buffer.from(payload.buffer, payload.byteOffset, payload.length)
    : (payload ?? '')

export class RedisStore implements Store {
  readonly kind = 'redis'
  readonly groups: GroupStore = new RedisGroups(
    (...args) => this.#runGroupScript(...args),
    (limit) => this.catalog.groups(limit),
  )
  readonly catalog: RedisCatalog
  readonly roster: RedisRoster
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
  readonly #listeners: FeedListener[] = []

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
      appended: (name, tag) => {
        if (name === NOTICES) void notices.check()
        else for (const each of this.#listeners) each.appended(name, tag)
      },
      interrupted: (affects) => {
        if (affects(NOTICES)) void notices.check()
        for (const each of this.#listeners) each.interrupted(affects)
      },
    }
    this.catalog = new RedisCatalog(topology, keys)
    this.roster = new RedisRoster(topology, keys)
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
    const args = [
      ...this.#keys.channel(channel.name),
      ...this.#channelArguments(channel),
      query.limit,
      query.maxBytes,
    ]
    if ('last' in query) args.push('last', query.last)
    else {
      const [mode, from] = 'after' in query ? ['after', query.after] : ['until', query.until]
      args.push(mode, idOf(from), from.epoch, from.count)
    }
    const [head, length, links, ...fields] = await this.#topology.client
      .tidewireReadBuffer(args)
      .catch(this.#throwStoreError)
    return { ...parseHead(head.toString()), length, entries: parseEntries(query, links, fields) }
  }

  watch(listener: FeedListener): void {
    this.#listeners.push(listener)
  }

  async announce(notice: string): Promise<void> {
    const keys = [this.#keys.notices(NOTICES_PARTITION), this.#keys.feed(NOTICES_PARTITION)]
    const args = [...keys, notice, NOTICES, randomText(this.#runtime, TAG_LENGTH)]
    await this.#write(NOTICES_PARTITION, (redis) => redis.tidewireAnnounce(args)).catch(this.#throwStoreError)
  }

  onNotice(listener: (notice: string) => void): void {
    this.#onNotice = listener
  }

  async close(): Promise<void> {
    this.#health.close()
    for (const feed of this.#feeds) feed.close()
  }

  readonly #throwStoreError = (error: unknown): never => {
    this.#health.noteRefusal(error)
    throw error instanceof TidewireError ? error : storeError(error)
  }

  #runGroupScript(script: GroupScript, group: Group, request: object): Promise<Buffer | Buffer[]> {
    const { channel, name } = group
    const { maxDeadLetters, maxDeadLetterBytes } = this.#options
    const tag = randomText(this.#runtime, TAG_LENGTH)
    const json = JSON.stringify({
      ...request,
      name,
      channel: channel.name,
      bell: bellOf(group),
      tag,
      maxDeadLetters,
      maxDeadLetterBytes,
    })
    const args = [...this.#keys.group(channel.name, name), ...this.#channelArguments(channel), json]
    return this.#topology.client[`${script}Buffer`](args).catch(this.#throwStoreError)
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
        if (reply.startsWith(BACKLOG))
          return backlogFull({ channel: append.channel, name: reply.slice(BACKLOG.length) }, this.#options)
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
      ...this.#keys.channel(channel.name),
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
    const { idleChannelSeconds, emptyChannelSeconds, maxBacklogMessages, maxBacklogBytes } = this.#options
    return [
      randomText(this.#runtime, EPOCH_LENGTH),
      `${maxMessages} ${maxAgeSeconds * 1000} ${maxBytes} ${idleChannelSeconds * 1000} ${emptyChannelSeconds * 1000} ${maxBacklogMessages} ${maxBacklogBytes}`,
    ]
  }
}
