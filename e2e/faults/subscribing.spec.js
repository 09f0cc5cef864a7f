import { expect, test } from './rig.js'
import { describeSubscriptions } from './subscription-behaviour.js'

const over = (transport) =>
  test.extend({
    async harness({ rig, start }, use) {
      const [reading, writing] = await Promise.all([rig.gateway(), rig.gateway()])
      const relay = await start.relay(reading.port)
      const redis = rig.redis.client
      await use({
        client: rig.client(relay.url, { transports: [transport] }),
        publisher: rig.client(writing.url),
        cut: () => relay.cut(),
        restore: () => relay.restore(),
        async trim(channel, keep) {
          const [, keys] = await redis.scan(0, 'MATCH', `*${channel}*`, 'COUNT', 1000, 'TYPE', 'stream')
          expect(keys).toHaveLength(1)
          await redis.xtrim(keys[0], 'MAXLEN', keep)
        },
        wipe: () => redis.flushall(),
        subscribers: () => reading.stats().subscribers,
      })
    },
  })

for (const transport of ['websocket', 'poll']) {
  test.describe(`over ${transport}`, () => describeSubscriptions(over(transport)))
}
