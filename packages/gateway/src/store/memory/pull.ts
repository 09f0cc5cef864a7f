import type { Pull, Pulled } from '../group-store.js'
import type { Job } from './backlog.js'
import { MAX_REPLY_BYTES, type Consumer, type GroupState } from './group-state.js'
import { HANDED_BACK } from './retries.js'

/** Leases to one consumer what it may have: retries, and then messages that have never been delivered. */
export function pull(group: GroupState, consumer: Consumer, { max, waitMs }: Pull, now: number): Pulled {
  const { policy, retries, backlog } = group
  const deliveries: Pulled['deliveries'] = []
  let bytes = 0

  consumer.seenAt = now
  consumer.waitsUntil = now + waitMs
  if (consumer.held.size === 0) consumer.alone = false
  let room = consumer.alone ? 0 : max
  if (policy.ordered) room = group.leased === 0 ? Math.min(room, 1) : 0

  function deliver(job: Job): void {
    group.lease(job, consumer, now)
    deliveries.push({ entry: job.entry, ref: job.ref, attempt: job.attempt })
    bytes += job.entry.bytes
    room = bytes < MAX_REPLY_BYTES ? room - 1 : 0
  }

  function retry(job: Job): void {
    if (room === 0) return
    if (!job.suspect) return deliver(job)
    if (consumer.held.size === 0) {
      deliver(job)
      consumer.alone = true
      group.drainer = undefined
      room = 0
      return
    }
    if (deliveries.length === 0 && mustDrain(group, consumer, now)) room = 0
  }

  retries.advance(now)
  const takesRetries = !policy.retriesPaused && (policy.retryConsumer ?? consumer.name) === consumer.name
  const dueBy = takesRetries ? now : HANDED_BACK
  if (policy.ordered && retries.first) {
    if (retries.first.dueAt! <= dueBy) retry(retries.first)
    room = 0
  }
  for (const job of retries.due(dueBy, room)) retry(job)
  while (room > 0) {
    const job = backlog.take()
    if (!job) break
    deliver(job)
  }
  if (deliveries.length > 0) consumer.single = consumer.held.size === 1

  const someDue = retries.due(policy.retriesPaused ? HANDED_BACK : now, 1).length > 0
  const wakeAt = Math.min(
    group.leased > 0 ? group.sweepAt : Infinity,
    policy.retriesPaused ? Infinity : (retries.nextDueAt ?? Infinity),
  )
  return {
    position: backlog.position,
    ackTimeoutMs: policy.ackTimeoutMs,
    deliveries,
    idle: (policy.ordered && group.leased > 0) || (room > 0 && !someDue),
    wakeInMs: wakeAt < Infinity ? wakeAt - now : undefined,
  }
}

/**
 * A suspect runs alone, so one consumer at a time is given nothing while it finishes what it holds. A long handler
 * must not stall it for good: a drain that does not succeed is followed by as long a pause, and one twice as long.
 */
function mustDrain(group: GroupState, { name }: Consumer, now: number): boolean {
  if (!group.drainer || now >= group.drainer.until + group.drainer.ms) {
    const ms = group.drainer ? 2 * group.drainer.ms : group.policy.ackTimeoutMs
    group.drainer = { name, until: now + ms, ms }
  }
  return group.drainer.name === name && now < group.drainer.until
}
