import type { ConsumerInfo, GroupInfo } from '@tidewire/protocol'
import { isStuck } from '../data/catalog.js'
import { count, plural } from '../format.js'
import { Badge, Card, Empty, Time } from '../parts/layout.js'
import { Table, type Column } from '../parts/table.js'

export function GroupHealth({ group: { consumers, lag, pending } }: { group: GroupInfo }) {
  const stuck = consumers.filter(isStuck).length
  if (stuck > 0) return <Badge tone="bad">{plural(stuck, 'consumer')} stuck</Badge>
  if (consumers.length === 0) return <Badge tone={lag + pending > 0 ? 'warn' : 'plain'}>No consumers</Badge>
  return <Badge tone="good">Healthy</Badge>
}

/** The gateway may stop counting here. */
const COUNTED_OVERDUE = 100

function Status({ consumer }: { consumer: ConsumerInfo }) {
  if (!isStuck(consumer)) return <Badge tone="good">Healthy</Badge>
  const { failed, overdue, pending } = consumer
  const more = overdue === COUNTED_OVERDUE && pending > overdue ? '+' : ''
  const reasons = [failed > 0 && `${count(failed)} failed`, overdue > 0 && `${count(overdue)}${more} overdue`]
  return <Badge tone="bad">Stuck: {reasons.filter(Boolean).join(', ')}</Badge>
}

const COLUMNS: Column<ConsumerInfo>[] = [
  { name: 'Consumer', cell: ({ name }) => name },
  { name: 'Status', cell: (consumer) => <Status consumer={consumer} /> },
  { name: 'Holding', kind: 'number', cell: ({ pending }) => count(pending) },
  { name: 'Processed', kind: 'number', cell: ({ processed }) => count(processed) },
  { name: 'Errors', kind: 'number', cell: ({ errors }) => count(errors) },
  { name: 'Last seen', kind: 'number', cell: ({ seenAt }) => <Time at={seenAt} /> },
]

const stuckFirst = (a: ConsumerInfo, b: ConsumerInfo) =>
  Number(isStuck(b)) - Number(isStuck(a)) || a.name.localeCompare(b.name)

export const Consumers = ({ consumers }: { consumers: ConsumerInfo[] }) => (
  <Card title="Consumers">
    {consumers.length === 0 ? (
      <Empty title="No consumers">Start a worker in this group, and it appears here.</Empty>
    ) : (
      <Table
        label="Consumers"
        rows={consumers.toSorted(stuckFirst)}
        keyOf={({ name }) => name}
        alarming={isStuck}
        columns={COLUMNS}
      />
    )}
  </Card>
)
