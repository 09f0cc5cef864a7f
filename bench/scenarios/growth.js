// Whether a unit costs the same at ten times the size. Both sizes get the same warm-up, on channels
// of its own, so that neither pays more than the other for compiling the gateway's code.
import { takeBaseline } from '../driver/baseline.js'
import { channelNames, openMany, paced, pooled, rotation } from '../driver/load.js'

const dimension = ({ work, base, cpuUnit, memoryUnit, run }) => ({
  work,
  systems: ['tidewire'],
  sizes: [base, base * 10],
  stack: { probeHeap: true },
  figures: {
    serverCpu: { label: `Gateway CPU µs per ${cpuUnit}` },
    redisCpu: { label: `Redis CPU µs per ${cpuUnit}` },
    serverMemory: { label: `Gateway bytes per ${memoryUnit}` },
    redisMemory: { label: `Redis bytes per ${memoryUnit}` },
  },
  run,
})

const subscribers = dimension({
  work: '300 and 3,000 subscribers of one channel, 10 messages a second',
  base: 300,
  cpuUnit: 'delivery',
  memoryUnit: 'subscriber',
  async run({ system, stack, publish, ledger, size }) {
    async function audience(channel, count) {
      await openMany(count, () => system.subscribe(stack.url, channel, ledger.inOrder()))
      const send = rotation(publish, [channel])
      return (messages, rate) => ledger.expect(messages * count, () => paced(messages, rate, send))
    }
    const warmUp = await audience('warm', 200)
    await warmUp(100, 100)

    const { cpuPer, memoryPer } = await takeBaseline(stack)
    const broadcast = await audience('news', size)
    const cpu = await cpuPer(20 * size, () => broadcast(20, 10))
    return { ...cpu, ...(await memoryPer(size)) }
  },
})

const channels = dimension({
  work: '500 and 5,000 channels over 10 connections, 1,000 messages a second in all',
  base: 500,
  cpuUnit: 'message',
  memoryUnit: 'channel',
  async run({ system, stack, publish, ledger, size }) {
    const clients = Array.from({ length: 10 }, () => system.connect(stack.url))
    async function open(names) {
      await openMany(names.length, (index) => clients[index % clients.length](names[index], ledger.inOrder()))
      const send = rotation(publish, names)
      await ledger.expect(names.length, () => pooled(names.length, 100, () => send()))
      return (messages, rate) => ledger.expect(messages, () => paced(messages, rate, send))
    }
    const warmUp = await open(channelNames('warm', 500))
    await warmUp(3000, 2000)

    const { cpuPer, memoryPer } = await takeBaseline(stack)
    const load = await open(channelNames('user', size))
    // Now, while a channel holds one message at either size.
    const memory = await memoryPer(size)
    return { ...(await cpuPer(2000, () => load(2000, 1000))), ...memory }
  },
})

const messageSize = dimension({
  work: 'Messages of 10 and 100 KiB to four subscribers, 100 a second',
  base: 10,
  cpuUnit: 'KiB published',
  memoryUnit: 'KiB stored',
  async run({ system, stack, publish, ledger, size }) {
    async function stream(channel, kib) {
      await openMany(4, () => system.subscribe(stack.url, channel, ledger.inOrder()))
      // Redis holds text as it comes, so text that repeats is no cheaper.
      const send = rotation(publish, [channel], 'x'.repeat(kib * 1024))
      return (messages, rate) => ledger.expect(messages * 4, () => paced(messages, rate, send))
    }
    const warmUp = await stream('warm', 1)
    await warmUp(500, 500)

    const load = await stream('files', size)
    const { cpuPer, memoryPer } = await takeBaseline(stack)
    const cpu = await cpuPer(200 * size, () => load(200, 100))
    return { ...cpu, ...(await memoryPer(200 * size)) }
  },
})

const history = dimension({
  work: '10 channels of 1,000 and 10,000 messages, each read once from its beginning',
  base: 1000,
  cpuUnit: 'replayed message',
  memoryUnit: 'stored message',
  async run({ system, stack, publish, ledger, size }) {
    const subscribe = system.connect(stack.url)
    async function fill(prefix, length) {
      const names = channelNames(prefix, 10)
      const send = rotation(publish, names)
      await pooled(names.length * length, 1000, () => send())
      return async () => {
        for (const name of names) {
          await ledger.expect(length, () => subscribe(name, ledger.inOrder(), { from: 'earliest' }))
        }
      }
    }
    const warmUp = await fill('warm', 2000)
    await warmUp()

    const { cpuPer, memoryPer } = await takeBaseline(stack)
    const readAll = await fill('log', size)
    const cpu = await cpuPer(10 * size, readAll)
    return { ...cpu, ...(await memoryPer(10 * size)) }
  },
})

export const growth = {
  'growth-subscribers': subscribers,
  'growth-channels': channels,
  'growth-size': messageSize,
  'growth-history': history,
}
