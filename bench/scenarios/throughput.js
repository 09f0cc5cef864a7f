import { pooled, rotation } from '../driver/load.js'
import { cpuPer, cpuShares } from './figures.js'

const IN_FLIGHT = 1000
const WARM_UP = 10_000
const PUBLISHES = 50_000
const JOBS = 30_000
const CONCURRENCY = 100

export const publish = {
  work: '50,000 publishes to one channel, 1,000 in flight',
  systems: ['tidewire', 'socketio-streams', 'sorted-set', 'bullmq', 'list', 'xadd'],
  figures: { perSecond: { label: 'Stored per second', better: 'higher' }, ...cpuShares('µs per message') },
  async run({ system, stack, publish }) {
    const send = rotation(publish, ['jobs'])
    await pooled(WARM_UP, IN_FLIGHT, () => send())
    const cost = await stack.cost(() => pooled(PUBLISHES, IN_FLIGHT, () => send()))

    const stored = await system.countStored(stack, 'jobs')
    const published = WARM_UP + PUBLISHES
    if (stored !== published) throw new Error(`${stored} messages were stored, of ${published} published.`)
    return { perSecond: PUBLISHES / cost.seconds, ...cpuPer(cost, PUBLISHES) }
  },
}

export const work = {
  work: '30,000 jobs that do nothing, published and run by one worker with a concurrency of 100',
  systems: ['tidewire', 'bullmq', 'list'],
  figures: { perSecond: { label: 'Jobs per second', better: 'higher' }, ...cpuShares('µs per job') },
  async run({ system, stack, publish, ledger }) {
    await system.consume(stack.url, 'jobs', CONCURRENCY, ledger.onceEach(JOBS))
    const send = rotation(publish, ['jobs'])
    const cost = await stack.cost(() => ledger.expect(JOBS, () => pooled(JOBS, IN_FLIGHT, () => send())))
    return { perSecond: JOBS / cost.seconds, ...cpuPer(cost, JOBS) }
  },
}
