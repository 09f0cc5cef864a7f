import { range } from '../faults/messages.js'
import { httpApi } from '../support/http.js'
import { nginx } from '../support/nginx.js'
import { expect, test as base } from '../support/test.js'

const test = base.extend({ nginx })

/** Has the page read `channels` into `received`. With no `onGap`, a gap rejects `finished`. */
async function read(page, url, channels) {
  await page.evaluate(
    async ({ url, channels }) => {
      const client = window.tidewire.createClient({ url })
      const subscriptions = channels.map((channel) => client.subscribe(channel))
      window.received = channels.map(() => [])
      window.finished = Promise.all(
        subscriptions.map(async (subscription, index) => {
          for await (const { data } of subscription) window.received[index].push(data)
        }),
      )
      await Promise.all(subscriptions.map(({ ready }) => ready))
    },
    { url, channels },
  )
  return {
    count: () => page.evaluate(() => window.received.flat().length),
    all: async () =>
      JSON.parse(await page.evaluate(() => window.finished.then(() => JSON.stringify(window.received)))),
  }
}

const polls = (proxy) => proxy.requests().filter(({ path, status }) => path === '/v1/poll' && status === 200)

test('behind an nginx that refuses upgrades, 5,000 messages outlast one of three gateways', async ({
  page,
  start,
  nginx,
}) => {
  const redis = await start.redis()
  const gateways = await Promise.all(range(3).map(() => start.gateway({ redis: redis.url })))
  const proxy = await nginx(gateways.map(({ port }) => port))
  const api = httpApi(gateways[0].url)
  const channels = range(20).map((index) => `room:${index}`)
  await page.goto((await start.pages()).url)
  const reader = await read(page, proxy.url, channels)

  for (const round of range(25)) {
    const numbers = range(10, round * 10)
    await Promise.all([
      api.publish(numbers.flatMap((n) => channels.map((channel) => ({ channel, data: [channel, n] })))),
      round === 12 && gateways[2].kill(),
    ])
    // Waiting for the page keeps one poll from taking everything.
    await expect.poll(reader.count, { intervals: [10] }).toBeGreaterThan(round * 200)
  }
  await Promise.all(channels.map(api.end))

  expect(await reader.all()).toEqual(channels.map((channel) => range(250).map((n) => [channel, n])))
  const upstreams = polls(proxy).map(({ upstream }) => upstream)
  expect(upstreams).toEqual(expect.arrayContaining(gateways.map(({ port }) => `127.0.0.1:${port}`)))
})

test('a subscription notices neither the move to polling nor the move back', async ({
  page,
  start,
  nginx,
}) => {
  const gateway = await start.gateway()
  const relay = await start.relay(gateway.port)
  const proxy = await nginx([relay.port], { upgrades: true })
  const api = httpApi(gateway.url)
  await page.goto((await start.pages()).url)
  const reader = await read(page, proxy.url, ['news'])

  // Messages flow all the while, so that each move falls between two of them.
  let published = 0
  const publishUntil = (condition) =>
    expect
      .poll(
        async () => {
          await api.publish([{ channel: 'news', data: published++ }])
          return condition()
        },
        { intervals: [20], timeout: 60_000 },
      )
      .toBe(true)
  /** Whether twenty messages arrive without a poll, from the first call on. */
  function overWebSocket() {
    let since = {}
    return async () => {
      const now = { polls: polls(proxy).length, count: await reader.count() }
      if (now.polls !== since.polls) since = now
      return now.count >= since.count + 20 && now.count >= published - 1
    }
  }

  await publishUntil(overWebSocket())
  proxy.refuseUpgrades()
  relay.drop()
  const before = polls(proxy).length
  await publishUntil(() => polls(proxy).length > before + 10)
  proxy.allowUpgrades()
  await page.evaluate(() => dispatchEvent(new Event('online')))
  await publishUntil(overWebSocket())

  await api.end('news')
  expect(await reader.all()).toEqual([range(published)])
  relay.drop()
  await expect.poll(() => proxy.requests().filter(({ status }) => status === 101).length).toBeGreaterThan(1)
})
