import type { ConsumerInfo, GroupInfo } from '@tidewire/protocol'

/** What `describe.lua` returns. */
export interface RawDescription extends Omit<GroupInfo, 'consumers'> {
  records: Record<string, string>
  held: Record<string, number>
  overdue: Record<string, number>
}

type ConsumerRecord = Pick<ConsumerInfo, 'failed' | 'processed' | 'errors' | 'seenAt'>

/** A consumer may be called "constructor". */
const countOf = (counts: Record<string, number>, name: string) => (Object.hasOwn(counts, name) ? counts[name]! : 0)

export function parseDescription({ records, held, overdue, ...group }: RawDescription): GroupInfo {
  const consumers = Object.entries(records).map(([name, json]) => {
    const { failed, processed, errors, seenAt } = JSON.parse(json) as ConsumerRecord
    return { name, pending: countOf(held, name), overdue: countOf(overdue, name), failed, processed, errors, seenAt }
  })
  return { ...group, consumers }
}
