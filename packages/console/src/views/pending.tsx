import type { GroupPolicy, PendingFacts } from '@tidewire/protocol'
import { useMessageList } from '../data/use-message-list.js'
import { count, time } from '../format.js'
import { Loaded } from '../parts/feedback.js'
import { Badge, Card, Empty, Time } from '../parts/layout.js'
import { Pager, Table } from '../parts/table.js'

interface Props {
  path: string
  policy: GroupPolicy
  after?: string | null
  to: (after?: string) => string
}

function State({ facts: { state, retryAt }, paused }: { facts: PendingFacts; paused: boolean }) {
  if (state === 'running') return <Badge tone="good">Running</Badge>
  if (state === 'overdue') return <Badge tone="bad">Overdue</Badge>
  if (paused) return <Badge tone="warn">Retry paused</Badge>
  return <Badge tone="warn">{retryAt ? `Retry at ${time(retryAt)}` : 'Waiting'}</Badge>
}

export function Pending({ path, policy, after, to }: Props) {
  const list = useMessageList<PendingFacts>(`${path}/pending`, after)
  return (
    <Card title="Pending messages">
      <Loaded from={list}>
        {({ rows, next }) => (
          <>
            {rows.length === 0 ? (
              <Empty title={after ? 'Nothing more is pending' : 'Nothing is pending'}>
                A message shows here while a worker holds it, or while it waits for a retry.
              </Empty>
            ) : (
              <Table
                label="Pending messages"
                rows={rows}
                keyOf={({ cursor }) => cursor}
                columns={[
                  { name: 'Data', cell: ({ text }) => <code>{text}</code> },
                  { name: 'State', cell: (facts) => <State facts={facts} paused={policy.retriesPaused} /> },
                  { name: 'Last error', cell: ({ error }) => <span class="error">{error}</span> },
                  { name: 'Consumer', cell: ({ consumer }) => consumer },
                  {
                    name: 'Last delivery',
                    kind: 'number',
                    cell: ({ deliveredAt }) => <Time at={deliveredAt} />,
                  },
                  { name: 'Deliveries', kind: 'number', cell: ({ deliveries }) => count(deliveries) },
                ]}
              />
            )}
            <Pager after={after} next={next} to={to} />
          </>
        )}
      </Loaded>
    </Card>
  )
}
