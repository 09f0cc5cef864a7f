import { httpApi } from '../support/http.js'
import { failureOf, range, take } from './messages.js'
import { channelKeys } from './redis-faults.js'
import { FULL_SCALE } from './rig.js'
import { expect, readiness, test } from './traffic.js'

const OUTAGE_MS = FULL_SCALE ? 60_000 : 2000

test('a gateway outlasts a Redis that is down at start, and again later', async ({ start, connect }) => {
  test.setTimeout(90_000 + 2 * OUTAGE_MS)
  const redis = await start.redis({ args: ['--appendonly', 'yes'] })
  await redis.kill()
  const gateway = await start.gateway({ redis: redis.url })
  const client = connect(gateway.url)
  const subscription = client.subscribe('orders', { from: 'earliest' })

  for (const outage of range(2, 1)) {
    await redis.kill()
    await expect.poll(() => readiness(gateway)).toBe(503)
    expect((await fetch(`${gateway.url}/healthz`)).status).toBe(200)
    const error = await failureOf(client.publish('orders', 'refused', { timeoutMs: OUTAGE_MS }))
    expect(error).toMatchObject({ code: 'unavailable', retryable: true })

    await redis.restart()
    await expect.poll(() => readiness(gateway)).toBe(200)
    await client.publish('orders', outage)
    expect(await take(subscription, 1)).toEqual([outage])
  }
  const [lost, back] = [/Redis cannot be used/, /Redis is back/].map((line) => expect.stringMatching(line))
  const lines = () => gateway.log().trim().split('\n')
  await expect
    .poll(() => lines().filter((line) => /Redis (cannot|is back)/.test(line)))
    .toEqual([lost, back, lost, back])
  expect(lines().length).toBeLessThan(12)
})

test('idle subscribers get one gap for a flush, and then the new messages', async ({ start, connect }) => {
  const redis = await start.redis()
  const [reading, writing] = await Promise.all(range(2).map(() => start.gateway({ redis: redis.url })))
  const publisher = connect(writing.url)
  const gaps = []
  const subscription = connect(reading.url).subscribe('orders', { onGap: (gap) => void gaps.push(gap) })
  await subscription.ready
  await publisher.publish('orders', 'before')
  expect(await take(subscription, 1)).toEqual(['before'])

  await redis.client.flushall()
  for (const n of range(3)) await publisher.publish('orders', n)
  expect(await take(subscription, 3)).toEqual(range(3))
  expect(gaps).toMatchObject([{ reason: 'reset', missed: null }])
})

test('channels that were used once expire, and one with a subscriber stays', async ({ start, connect }) => {
  const count = FULL_SCALE ? 100_000 : 5000
  const redis = await start.redis()
  const config = {
    limits: { idleChannelSeconds: 4, idempotencyWindowSeconds: 1 },
    channels: [{ pattern: '*', maxAgeSeconds: 1 }],
  }
  const gateway = await start.gateway({ redis: redis.url, config })
  const client = connect(gateway.url)
  const watched = client.subscribe('watched')
  await watched.ready
  await client.publish('watched', 'first')

  for (const round of range(count / 500))
    await httpApi(gateway.url).publish(
      range(500, 500 * round).map((n) => ({ channel: `once:${n}`, data: n })),
    )
  expect((await channelKeys(redis)).size).toBeGreaterThanOrEqual(500)
  // Redis reclaims them unasked: unlike KEYS, DBSIZE counts expired keys that still take memory.
  await expect.poll(() => redis.client.dbsize()).toBeLessThanOrEqual(16 + 2)
  expect((await redis.client.keys('*')).filter((key) => !/:(feed|processes)$/.test(key))).toEqual([
    expect.stringMatching(/:watched$/),
  ])
  await client.publish('watched', 'second')
  expect(await take(watched, 2)).toEqual(['first', 'second'])
})

for (const topology of ['redis', 'cluster']) {
  test(`two key prefixes on one ${topology} never see each other`, async ({ start, connect }) => {
    const store = await start[topology]()
    const prefixes = ['app:', 'app:staging:']
    const channels = ['{', '}', '{}', '}{', '{a}', 'a{b}c{d}', '{18}:feed', 'staging:{18}:channel:a']
    const apps = await Promise.all(
      prefixes.map(async (keyPrefix) => {
        const gateway = await start.gateway({ redis: store.url, config: { keyPrefix } })
        await expect.poll(() => readiness(gateway)).toBe(200)
        const client = connect(gateway.url)
        const subscriptions = channels.map((channel) => client.subscribe(channel))
        await Promise.all(subscriptions.map(({ ready }) => ready))
        return { keyPrefix, client, subscriptions }
      }),
    )
    for (const n of range(2)) {
      for (const { keyPrefix, client } of apps) {
        for (const channel of channels)
          await client.publish(channel, [keyPrefix, channel, n], { idempotencyKey: `${n}` })
      }
    }

    for (const { keyPrefix, subscriptions } of apps) {
      for (const [index, channel] of channels.entries())
        expect(await take(subscriptions[index], 2)).toEqual(range(2).map((n) => [keyPrefix, channel, n]))
    }
    const keys = await Promise.all((store.servers ?? [store]).map(({ client }) => client.keys('*')))
    expect(new Set(keys.flat().map((key) => key.split('{')[0]))).toEqual(new Set(prefixes))
  })
}
