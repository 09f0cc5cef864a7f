import { setTimeout as sleep } from 'node:timers/promises'
import { TidewireError, type Outcome } from '@tidewire/protocol'
import { backlogFull } from '../group-errors.js'
import type { GroupLimits } from '../group-store.js'
import { channelEnded, redeem } from '../receipt.js'
import type { Append, Appended } from '../store.js'
import type { ScriptArguments } from './arguments.js'
import { isRefusal, refusalOf, storeError } from './errors.js'
import { parseReceipt } from './format.js'
import type { Health } from './health.js'
import { partitionOf } from './keys.js'
import { Replication } from './replication.js'
import type { Scripted } from './scripts.js'
import type { Topology } from './topology.js'

/** An append whose reply was lost is sent again for this long, to learn what became of it. */
const DOUBT_MS = 2000
const RETRY_MS = 50
/** Redis serves nobody else during a script. This many channels take it about two milliseconds. */
const APPENDS_PER_SCRIPT = 32

type Result = Appended | TidewireError

/** Makes the writes that callers count on: in few scripts, confirmed by replicas, and sent again when in doubt. */
export class Writer {
  readonly #topology: Topology
  readonly #arguments: ScriptArguments
  readonly #health: Health
  readonly #limits: GroupLimits
  readonly #replication: Replication | undefined

  constructor(
    topology: Topology,
    args: ScriptArguments,
    health: Health,
    options: GroupLimits & { minReplicas?: number },
  ) {
    this.#topology = topology
    this.#arguments = args
    this.#health = health
    this.#limits = options
    this.#replication = options.minReplicas ? new Replication(options.minReplicas, health) : undefined
  }

  async append(appends: Append[]): Promise<Result[]> {
    const results = new Map<Append, Result>()
    await Promise.all(
      this.#divide(appends).map(async (part) => {
        for (const [index, result] of (await this.#appendTogether(part)).entries())
          results.set(part[index]!, result)
      }),
    )
    return appends.map((append) => results.get(append)!)
  }

  async write<T>(partition: number, write: (redis: Scripted) => Promise<T>): Promise<T> {
    if (!this.#replication) return write(this.#topology.client)
    const primary = this.#topology.primary(partition)
    return this.#replication.confirm(primary, () => write(primary))
  }

  /** Into parts that one script can take. */
  #divide(appends: Append[]): Append[][] {
    const parts: Append[][] = []
    for (const span of this.#topology.spans) {
      const own = appends.filter(({ channel }) => span.includes(partitionOf(channel.name)))
      while (own.length > 0) parts.push(own.splice(0, APPENDS_PER_SCRIPT))
    }
    return parts
  }

  async #appendTogether(appends: Append[]): Promise<Result[]> {
    const args = this.#arguments.append(appends)
    const partition = partitionOf(appends[0]!.channel.name)
    const forAll = (error: TidewireError) => appends.map(() => error)
    let giveUpAt: number | undefined
    for (;;) {
      const sent = this.#topology.client.status === 'ready'
      try {
        const lines = await this.write(partition, (redis) => redis.tidewireAppend(args))
        const outcome = giveUpAt === undefined ? 'not-stored' : 'unknown'
        return lines.map((line, index) => this.#resultOf(appends[index]!, line, outcome))
      } catch (error) {
        if (error instanceof TidewireError) return forAll(error)
        this.#health.noteRefusal(error)
        if (sent && !isRefusal(error)) giveUpAt ??= performance.now() + DOUBT_MS
        if (giveUpAt === undefined) return forAll(storeError(error, 'not-stored'))
        if (performance.now() > giveUpAt) return forAll(storeError(error, 'unknown'))
      }
      await sleep(RETRY_MS)
    }
  }

  #resultOf(append: Append, line: string, outcome: Outcome): Result {
    const { channel } = append
    const [word] = line.split(' ', 1) as [string]
    const rest = line.slice(word.length + 1)
    if (word === 'ended') return channelEnded(channel.name)
    if (word === 'backlog') return backlogFull({ channel, name: rest }, this.#limits)
    if (word !== 'error') return redeem(parseReceipt(line), append)
    const refusal = refusalOf(rest)
    this.#health.noteRefusal(refusal)
    return storeError(refusal, outcome)
  }
}
