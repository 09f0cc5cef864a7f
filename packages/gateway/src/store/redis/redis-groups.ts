import type { DeadFacts, GroupPolicy, PendingFacts } from '@tidewire/protocol'
import type { Position } from '@tidewire/protocol/internal'
import { noSuchGroup, tooManyConsumers, tooManyGroups } from '../group-errors.js'
import {
  MAX_CONSUMERS_PER_GROUP,
  MAX_COUNTED_OVERDUE,
  MAX_GROUPS_PER_CHANNEL,
  MAX_LISTED_CONSUMERS,
  MAX_PAGE_BYTES,
  STUCK_STEP,
} from '../group-store.js'
import type {
  Group,
  GroupDescription,
  GroupList,
  GroupStore,
  Listed,
  Missing,
  Pull,
  Pulled,
  Verdict,
} from '../group-store.js'
import type { MessageEntry } from '../store.js'
import { parseDescription, type RawDescription } from './description.js'
import { idOf, parsePosition, unpackEntries } from './format.js'
import type { GroupReply, GroupScript } from './scripts.js'

/** Runs a script of `lua/groups` with `request` as its own fields. */
export type RunGroupScript = (script: GroupScript, group: Group, request: object) => Promise<GroupReply>

interface Reply<Summary> {
  summary: Summary
  items: { facts: string; entry: MessageEntry }[]
}

type Refusable<T> = T | { refused: true }

/** Lua can pass only some thousands of arguments to a command. */
const MAX_RUN = 1000

/** Joins neighbours that differ in `ref` alone, which Redis then settles together. */
function toRuns(verdicts: Verdict[]): (Verdict & { refs: string[] })[] {
  const runs: (Verdict & { refs: string[] })[] = []
  for (const verdict of verdicts) {
    const run = runs.at(-1)
    if (run && run.refs.length < MAX_RUN && alike(run, verdict)) run.refs.push(verdict.ref)
    else runs.push({ ...verdict, refs: [verdict.ref] })
  }
  return runs
}

const alike = (a: Verdict, b: Verdict) =>
  a.action !== 'fail' &&
  a.action === b.action &&
  a.attempt === b.attempt &&
  a.consumer === b.consumer &&
  a.epoch === b.epoch

export class RedisGroups implements GroupStore {
  readonly #run: RunGroupScript
  readonly list: (limit: number) => Promise<GroupList>

  constructor(run: RunGroupScript, list: GroupStore['list']) {
    this.list = list
    this.#run = run
  }

  async create(
    group: Group,
    policy: GroupPolicy,
    start: Position,
  ): Promise<{ created: boolean; position: Position }> {
    const request = { policy, start: { ...start, id: idOf(start) }, maxGroups: MAX_GROUPS_PER_CHANNEL }
    type Summary = Refusable<{ created: boolean; position: string; unbroken?: boolean }>
    const { summary } = await this.#call<Summary>('groupCreate', group, request)
    if ('refused' in summary) throw tooManyGroups(group)
    return {
      created: summary.created,
      position: summary.unbroken ? start : parsePosition(...summary.position.split(' ')),
    }
  }

  async configure(group: Group, changes: Partial<GroupPolicy>): Promise<void> {
    await this.#call('groupConfigure', group, { changes })
  }

  async remove(group: Group): Promise<void> {
    await this.#call('groupRemove', group, {})
  }

  async pull(group: Group, pull: Pull): Promise<Pulled | Missing> {
    type Summary = Refusable<Missing | (Omit<Pulled, 'position' | 'deliveries'> & { position: string })>
    const { summary, items } = await this.#call<Summary>('groupPull', group, {
      ...pull,
      maxConsumers: MAX_CONSUMERS_PER_GROUP,
    })
    if ('refused' in summary) throw tooManyConsumers(group)
    if ('missing' in summary) return summary
    const deliveries = items.map(({ facts, entry }) => {
      const space = facts.indexOf(' ')
      return { entry, ref: facts.slice(0, space), attempt: Number(facts.slice(space + 1)) }
    })
    return { ...summary, position: parsePosition(...summary.position.split(' ')), deliveries }
  }

  async settle(group: Group, verdicts: Verdict[]): Promise<{ stale: number[]; ackTimeoutMs: number }> {
    const { summary } = await this.#call<{ stale: string; ackTimeoutMs: number }>('groupSettle', group, {
      runs: toRuns(verdicts),
    })
    return { ...summary, stale: summary.stale ? summary.stale.split(',').map(Number) : [] }
  }

  async leave(group: Group, consumer: string): Promise<number> {
    return (await this.#call<{ count: number }>('groupLeave', group, { consumer })).summary.count
  }

  async describe(group: Group, consumers = MAX_LISTED_CONSUMERS): Promise<GroupDescription> {
    const request = { consumers, maxOverdue: MAX_COUNTED_OVERDUE }
    return parseDescription((await this.#call<RawDescription>('groupDescribe', group, request)).summary)
  }

  pending(
    group: Group,
    after: string | undefined,
    limit: number,
    stuck?: string,
  ): Promise<Listed<PendingFacts>> {
    return this.#list('groupPending', group, { after, limit, stuck, step: STUCK_STEP })
  }

  dead(group: Group, after: string | undefined, limit: number): Promise<Listed<DeadFacts>> {
    return this.#list('groupDead', group, { after, limit })
  }

  async clearDead(
    group: Group,
    which: { ids: string[] } | { limit: number },
    redrive: boolean,
  ): Promise<number> {
    return (await this.#call<{ count: number }>('groupClearDead', group, { ...which, redrive })).summary.count
  }

  async #list<Facts>(script: GroupScript, group: Group, request: object): Promise<Listed<Facts>> {
    const { summary, items } = await this.#call<{ next?: string }>(script, group, {
      ...request,
      maxBytes: MAX_PAGE_BYTES,
    })
    return {
      items: items.map(({ facts, entry }) => ({ entry, facts: JSON.parse(facts) as Facts })),
      next: summary.next ?? null,
    }
  }

  async #call<Summary>(script: GroupScript, group: Group, request: object): Promise<Reply<Summary>> {
    const reply = await this.#run(script, group, request)
    if (!Array.isArray(reply)) throw noSuchGroup(group)
    const [summary, facts, ...packed] = reply
    const lines = facts.toString().split('\n')
    const items = unpackEntries(packed).map((entry, index) => ({
      facts: lines[index]!,
      entry: entry as MessageEntry,
    }))
    return { summary: JSON.parse(summary.toString()) as Summary, items }
  }
}
