import { setTimeout as sleep } from 'node:timers/promises'
import type { TidewireError } from '@tidewire/protocol'
import { EPOCH_LENGTH, randomText, type Payload, type Runtime } from '@tidewire/protocol/internal'
import type { Logger } from '../../logger.js'
import { channelEnded, redeem, scopedKey } from '../receipt.js'
import type { Append, Appended, Channel, FeedListener, Lifetimes, Query, Snapshot, Store } from '../store.js'
import { createConnection, type Connection } from './connect.js'
import { isRefusal, storeError } from './errors.js'
import { Feed } from './feed.js'
import { idOf, parseEntries, parseHead, parseReceipt } from './format.js'
import { Health } from './health.js'
import { Keys, partitionOf, PARTITIONS, recordField } from './keys.js'

export interface RedisStoreOptions extends Lifetimes {
  url: string
  keyPrefix: string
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
  readonly #commands: Connection
  readonly #feed: Feed
  readonly #health: Health

  static async open(options: RedisStoreOptions, runtime: Runtime, logger: Logger): Promise<RedisStore> {
    const store = new RedisStore(options, runtime, logger)
    try {
      await store.#health.open(store.#commands)
    } catch (error) {
      await store.close()
      throw error
    }
    return store
  }

  private constructor(options: RedisStoreOptions, runtime: Runtime, logger: Logger) {
    this.#options = options
    this.#runtime = runtime
    this.#keys = new Keys(options.keyPrefix)
    this.#commands = createConnection(options.url)
    const blocking = createConnection(options.url)
    this.#feed = new Feed(blocking, this.#keys, PARTITIONS, runtime)
    this.#health = new Health([this.#commands, blocking], logger)
  }

  get ready(): boolean {
    return this.#health.ready
  }

  append(appends: Append[]): Promise<(Appended | TidewireError)[]> {
    return Promise.all(appends.map((append) => this.#append(append)))
  }

  async read(channel: Channel, query: Query): Promise<Snapshot> {
    const args = [this.#keys.stream(channel.name), ...this.#channelArguments(channel)]
    if ('last' in query) args.push('last', `${query.last}`)
    else {
      const [mode, from] = 'after' in query ? ['after', query.after] : ['until', query.until]
      args.push(mode, `${query.limit}`, `${query.maxBytes}`, from.epoch, idOf(from))
    }
    const [head, length, ...fields] = await this.#commands
      .tidewireReadBuffer(args)
      .catch((error: unknown) => {
        throw storeError(error)
      })
    const entries = parseEntries(fields)
    return { ...parseHead(head.toString()), length, entries: 'until' in query ? entries.reverse() : entries }
  }

  watch(listener: FeedListener): void {
    // Reads that failed while this connection was away are due again.
    this.#commands.on('ready', () => listener.interrupted(() => true))
    void this.#feed.follow(listener)
  }

  async close(): Promise<void> {
    this.#health.close()
    this.#feed.close()
  }

  async #append(append: Append): Promise<Appended | TidewireError> {
    const args = this.#appendArguments(append)
    let giveUpAt: number | undefined
    for (;;) {
      const sent = this.#commands.status === 'ready'
      try {
        const reply = await this.#commands.tidewireAppend(args)
        return reply === 'ended' ? channelEnded(append.channel.name) : redeem(parseReceipt(reply), append)
      } catch (error) {
        if (sent && !isRefusal(error)) giveUpAt ??= performance.now() + DOUBT_MS
        if (giveUpAt === undefined) return storeError(error, 'not-stored')
        if (performance.now() > giveUpAt) return storeError(error, 'unknown')
      }
      await sleep(RETRY_MS)
    }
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
