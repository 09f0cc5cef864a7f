import { channelNames, openMany, pooled, rotation } from '../driver/load.js'
import { redisBytes, residentKiB } from '../driver/meters.js'
import { BROADCASTERS } from '../systems/index.js'

const FIRST = 2000
const ADDED = 6000

export const idle = {
  work: 'From 2,000 to 8,000 silent connections with a channel each',
  systems: BROADCASTERS,
  figures: {
    serverMemory: { label: 'Server KiB per connection', better: 'lower' },
    redisMemory: { label: 'Redis KiB per connection' },
  },
  async run({ system, stack, publish, ledger }) {
    const channels = channelNames('user', FIRST + ADDED)
    async function memoryWith(names) {
      await openMany(names.length, (index) => system.subscribe(stack.url, names[index], ledger.inOrder()))
      return { server: residentKiB(stack.servers[0].pid), redis: (await redisBytes(stack.redis)) / 1024 }
    }
    const before = await memoryWith(channels.slice(0, FIRST))
    const after = await memoryWith(channels.slice(FIRST))

    // Shows that what was counted were working subscriptions.
    const send = rotation(publish, channels)
    await ledger.expect(channels.length, () => pooled(channels.length, 1000, () => send()))
    return {
      serverMemory: (after.server - before.server) / ADDED,
      redisMemory: (after.redis - before.redis) / ADDED,
    }
  },
}
