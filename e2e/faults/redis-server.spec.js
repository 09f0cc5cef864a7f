import { failureOf } from './messages.js'
import { channelKeys } from './redis-faults.js'
import { expect, readiness, test, UNHARMED } from './traffic.js'

test('Redis is killed, and has an append-only file', async ({ start, steady }) => {
  const redis = await start.redis({ args: ['--appendonly', 'yes', '--appendfsync', 'always'] })
  const traffic = await steady({ redis: redis.url })
  await redis.restart()
  expect(await traffic.finish()).toEqual(UNHARMED)
})

for (const [fault, wipe] of [
  ['Redis is killed, and has saved nothing', (redis) => redis.restart()],
  ['Redis is flushed', (redis) => redis.client.flushall()],
]) {
  test(fault, async ({ start, steady }) => {
    const redis = await start.redis()
    const traffic = await steady({ redis: redis.url })
    await wipe(redis)
    expect(await traffic.finish({ removedBy: 'wipe' })).toMatchObject({
      gaps: traffic.oneResetEach(),
      failed: 0,
    })
  })
}

test('Redis restarts from an old snapshot, and takes more publishes than it lost', async ({
  start,
  steady,
}) => {
  const redis = await start.redis()
  const traffic = await steady({ redis: redis.url })
  await redis.client.save()
  await traffic.flowing()
  // One subscriber comes back only when the channels are longer than it left them.
  traffic.subscriberLinks[0].cut()
  await redis.restart()
  await traffic.acknowledged({ count: traffic.sent })
  traffic.subscriberLinks[0].restore()

  const { gaps, lost, failed } = await traffic.finish({ removedBy: 'rollback' })
  expect({ gaps, failed }).toEqual({ gaps: traffic.oneResetEach(), failed: 0 })
  expect(lost).toBeGreaterThan(0)
})

test('Redis evicts the channels', async ({ start, steady }) => {
  const redis = await start.redis({ args: ['--maxmemory-policy', 'allkeys-lru'] })
  const traffic = await steady({ redis: redis.url })
  await redis.client.config('SET', 'maxmemory', '1')
  await expect.poll(() => channelKeys(redis)).toEqual(new Map())
  await redis.client.config('SET', 'maxmemory', '0')
  expect(await redis.client.info('stats')).toMatch(/evicted_keys:[1-9]/)
  const { gaps, failed } = await traffic.finish({ removedBy: 'wipe' })
  // A channel that is made again may be evicted again.
  expect([...new Set(gaps)]).toEqual(traffic.oneResetEach())
  expect(failed).toBe(0)
})

test('Redis is full, and may evict nothing', async ({ start, steady, connect }) => {
  const redis = await start.redis()
  const traffic = await steady({ redis: redis.url })
  const client = connect(traffic.gateways[0].url)
  await redis.client.config('SET', 'maxmemory', '1')

  const error = await failureOf(client.publish('refused', 1, { timeoutMs: 1500 }))
  expect(error).toMatchObject({ code: 'unavailable', message: expect.stringContaining('maxmemory') })
  const { value } = await client.subscribe(traffic.channels[0], { from: 'earliest' }).next()
  expect(value.channel).toBe(traffic.channels[0])

  await redis.client.config('SET', 'maxmemory', '0')
  expect(await traffic.finish()).toEqual(UNHARMED)
  expect((await client.history('refused')).messages).toEqual([])
})

for (const [fault, method] of [
  ['is cut', 'cut'],
  ['goes silent', 'silence'],
]) {
  test(`the link between a gateway and Redis ${fault}`, async ({ start, steady }) => {
    const redis = await start.redis()
    const link = await start.relay(redis.port)
    const traffic = await steady({ redis: [`redis://127.0.0.1:${link.port}`, redis.url] })
    const [stranded, healthy] = traffic.gateways

    link[method]()
    await expect.poll(() => readiness(stranded), { timeout: 15_000, intervals: [100] }).toBe(503)
    await traffic.acknowledged({ through: [healthy] })
    link.restore()

    expect(await traffic.finish()).toEqual(UNHARMED)
  })
}
