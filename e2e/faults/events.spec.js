import { createEventSourceClient } from '../support/event-source-client.js'
import { nginx } from '../support/nginx.js'
import { take } from './messages.js'
import { expect, test as base } from './rig.js'
import { describeSubscriptions } from './subscription-behaviour.js'

/** What the SDK does by itself. Here these would test nothing but the adapter. */
const SDK_ONLY = /in one tick|in batches|without onGap|awaits onGap|^(return|abort) settles/

const test = base.extend({
  nginx,
  // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  async eventClient({}, use) {
    const clients = []
    await use((url) => {
      clients.push(createEventSourceClient(url))
      return clients.at(-1)
    })
    for (const client of clients) client.close()
  },
  async harness({ rig, start, eventClient }, use) {
    const [reading, writing] = await Promise.all([rig.gateway(), rig.gateway()])
    const relay = await start.relay(reading.port)
    const redis = rig.redis.client
    await use({
      client: eventClient(relay.url),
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

function transportTest(title, body) {
  if (!SDK_ONLY.test(title)) test(title, body)
}
transportTest.describe = test.describe

describeSubscriptions(transportTest)

test('events pass an nginx with its default buffering one by one', async ({ rig, nginx, eventClient }) => {
  const gateway = await rig.gateway()
  const proxy = await nginx([gateway.port])
  const subscription = eventClient(proxy.url).subscribe('news')
  await subscription.ready
  // Each is published only once the last has arrived, so no buffer ever fills.
  for (const data of ['one', 'two', 'three']) {
    await gateway.publish('news', data)
    expect(await take(subscription, 1)).toEqual([data])
  }
  expect(proxy.requests(), 'the first stream is still open').toEqual([])

  subscription.close()
  await expect.poll(() => gateway.stats().subscribers).toBe(0)
})
