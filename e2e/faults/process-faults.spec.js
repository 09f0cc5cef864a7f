import { FULL_SCALE } from './rig.js'
import { expect, test, UNHARMED } from './traffic.js'

test('a gateway is killed, and started again', async ({ start, steady }) => {
  const traffic = await steady({ redis: (await start.redis()).url })
  const [killed, survivor] = traffic.gateways
  await killed.kill()
  await traffic.acknowledged({ through: [survivor] })
  await killed.restart()
  expect(await traffic.finish()).toEqual(UNHARMED)
})

test('a subscriber is cut off for longer than its channel keeps messages', async ({ start, steady }) => {
  const config = { channels: [{ pattern: '*', maxBytes: 2000 }] }
  const traffic = await steady({ redis: (await start.redis()).url, config })
  traffic.subscriberLinks[0].cut()
  await traffic.acknowledged({ count: 60 })
  traffic.subscriberLinks[0].restore()

  const { gaps, failed } = await traffic.finish({ removedBy: 'trim' })
  expect(gaps).toEqual(expect.arrayContaining(traffic.channels.map((channel) => `0 ${channel} trimmed`)))
  expect(failed).toBe(0)
})

test('the links between clients and gateways are cut', async ({ start, steady }) => {
  const traffic = await steady({ redis: (await start.redis()).url })
  const links = [traffic.publisherLinks[0], ...traffic.subscriberLinks]
  for (const link of links) link.cut()
  await traffic.acknowledged({ through: [traffic.gateways[1]] })
  for (const link of links) link.restore()
  expect(await traffic.finish()).toEqual(UNHARMED)
})

test('the links between clients and gateways go silent', async ({ start, steady }) => {
  test.setTimeout(150_000)
  const traffic = await steady({ redis: (await start.redis()).url })
  const links = [traffic.publisherLinks[0], ...traffic.subscriberLinks]
  for (const link of links) link.silence()
  await traffic.acknowledged({ through: [traffic.gateways[1]] })
  for (const link of links) link.restore()
  // Left alone, clients find out by the missing heartbeat, which takes most of a minute.
  if (FULL_SCALE) await traffic.flowing({ timeout: 60_000 })
  else for (const link of links) link.drop()
  expect(await traffic.finish()).toEqual(UNHARMED)
})
