// Clients lose their link, miss messages, and come back by their own library's reconnection.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { startRelay } from '../../e2e/support/relay.js'
import { channelNames, openMany, pooled, rotation } from '../driver/load.js'
import { cpuPer, cpuShares } from './figures.js'

const RESUMERS = ['tidewire', 'socketio-streams', 'sorted-set']
const NOTICE_MS = 200

/** Resolves to the cut relay, and `catchUp`, which waits for every missed message. */
async function cutOff({ system, stack, publish, ledger }, { clients, channelCount, missed }) {
  const relay = await startRelay(stack.servers[0].port)
  const channels = channelNames('room', channelCount)
  await openMany(clients, (index) =>
    system.subscribe(relay.url, channels[index % channelCount], ledger.inOrder()),
  )
  const send = rotation(publish, channels)
  // Socket.IO can resume only a client that has had a message.
  await ledger.expect(clients, () => pooled(channelCount, 100, () => send()))

  relay.cut()
  await sleep(NOTICE_MS)
  await pooled(missed, 500, () => send())
  return { relay, catchUp: () => ledger.expect((missed * clients) / channelCount) }
}

export const replay = {
  work: 'One client reconnects, having missed 9,000 messages',
  systems: RESUMERS,
  figures: { duration: { label: 'Time to catch up, ms', better: 'lower' }, ...cpuShares('CPU ms') },
  async run(bench) {
    const { relay, catchUp } = await cutOff(bench, { clients: 1, channelCount: 1, missed: 9000 })
    relay.restore()
    // The clock starts at the new connection, so that no client's back-off counts.
    while (relay.connections() === 0) await nextTurn()
    const cost = await bench.stack.cost(catchUp)
    return { duration: cost.seconds * 1000, ...cpuPer(cost, 1000) }
  },
}

export const storm = {
  work: '500 clients of 100 channels reconnect, having missed 30 messages each',
  systems: RESUMERS,
  figures: { cpu: { label: 'CPU ms', better: 'lower' }, ...cpuShares('CPU ms') },
  async run(bench) {
    const { relay, catchUp } = await cutOff(bench, { clients: 500, channelCount: 100, missed: 3000 })
    relay.restore()
    return cpuPer(await bench.stack.cost(catchUp), 1000)
  },
}
