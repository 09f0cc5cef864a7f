import type { ProcessStats, Stats } from '@tidewire/protocol'
import { useState } from 'preact/hooks'
import { call } from '../data/api.js'
import { connectionsOf, createRateMeter, type Sample } from '../data/rates.js'
import { useResource } from '../data/use-resource.js'
import { count, plural } from '../format.js'
import { Chart } from '../parts/chart.js'
import { Loaded } from '../parts/feedback.js'
import { Badge, Card, Page } from '../parts/layout.js'
import { Table, type Column } from '../parts/table.js'
import { GroupSearchResults } from './groups.js'

const WINDOW_MS = 300_000
/** A quiet second is not a quiet system. */
const FLOW_SAMPLES = 10

const PROCESS_COLUMNS: Column<ProcessStats>[] = [
  { name: 'Host', cell: ({ host }) => host },
  { name: 'Process', cell: ({ id }) => <code>{id}</code> },
  { name: 'Connections', kind: 'number', cell: (process) => count(connectionsOf(process)) },
  { name: 'Subscriptions', kind: 'number', cell: ({ subscriptions }) => count(subscriptions) },
  { name: 'Publishes', kind: 'number', cell: ({ publishes }) => count(publishes) },
  { name: 'Deliveries', kind: 'number', cell: ({ deliveries }) => count(deliveries) },
  { name: 'Gaps', kind: 'number', cell: ({ gaps }) => count(gaps) },
  { name: 'Refusals', kind: 'number', cell: ({ refusals }) => count(refusals) },
]

function useTraffic() {
  const [load] = useState(() => {
    const measure = createRateMeter()
    let samples: Sample[] = []
    return async (signal: AbortSignal) => {
      const stats = await call<Stats>('/stats', { signal })
      const sample = measure(stats.processes, performance.now())
      if (sample) samples = [...samples.filter(({ at }) => sample.at - at < WINDOW_MS), sample]
      return { ...stats, samples }
    }
  })
  return useResource('stats', load, 1000)
}

function Flow({ samples }: { samples: Sample[] }) {
  if (samples.length === 0) return <Badge tone="plain">Measuring…</Badge>
  const flowing = samples.slice(-FLOW_SAMPLES).some(({ publishes, deliveries }) => publishes + deliveries > 0)
  return <Badge tone={flowing ? 'good' : 'plain'}>{flowing ? 'Messages are flowing' : 'No traffic'}</Badge>
}

function Store({ store: { kind, ready, latencyMs } }: Pick<Stats, 'store'>) {
  const name = kind === 'redis' ? 'Redis' : 'Memory store'
  if (!ready) return <Badge tone="bad">{name} is unreachable: check that it is running</Badge>
  return (
    <Badge tone="good">
      {name} is healthy{kind === 'redis' && latencyMs !== null && ` · ${count(latencyMs)} ms`}
    </Badge>
  )
}

export function Overview() {
  const traffic = useTraffic()
  const { value, error } = traffic
  const health = value && !error && (
    <div class="actions" role="group" aria-label="Health">
      <Flow samples={value.samples} />
      <Store store={value.store} />
      <Badge tone={value.scope === 'one' && value.store.kind === 'redis' ? 'warn' : 'plain'}>
        {value.scope === 'all' ? 'All gateways' : 'This gateway only'} ·{' '}
        {plural(value.processes.length, 'process', 'processes')}
      </Badge>
    </div>
  )
  return (
    <Page title="Overview" aside={health}>
      <Loaded from={traffic}>
        {({ samples }) => (
          <div class="charts">
            <Chart title="Publishes" unit="per second" figure="publishes" samples={samples} />
            <Chart title="Deliveries" unit="per second" figure="deliveries" samples={samples} />
            <Chart title="Connections" unit="open" figure="connections" samples={samples} />
            <Chart title="Gaps" unit="per second" figure="gaps" samples={samples} />
          </div>
        )}
      </Loaded>
      <Card title="Groups">
        <GroupSearchResults search="" />
      </Card>
      {value && (
        <Card title="Gateway processes" aside={<span class="muted">Totals since each one started</span>}>
          <Table
            label="Gateway processes"
            rows={value.processes}
            keyOf={({ id }) => id}
            columns={PROCESS_COLUMNS}
          />
        </Card>
      )}
    </Page>
  )
}
