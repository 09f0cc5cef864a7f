import { httpApi } from '../support/http.js'
import { expect, test } from '../support/test.js'

// Playwright turns the back/forward cache off unless it is told not to, and so does the headless shell.
test.use({
  launchOptions: async ({ launchOptions, browserName }, use) =>
    use({
      ...launchOptions,
      ignoreDefaultArgs: ['--disable-back-forward-cache'],
      args: browserName === 'chromium' ? ['--enable-bfcache'] : [],
    }),
})

/** Opens a page that reads `news` through a relay, and has had its first message. */
async function openReader(page, start) {
  const gateway = await start.gateway()
  const relay = await start.relay(gateway.port)
  const pages = await start.pages({ '/elsewhere': '<!doctype html><title>Elsewhere</title>' })
  await page.goto(pages.url)
  await page.evaluate((url) => {
    const client = window.tidewire.createClient({ url, token: () => window.nextToken?.promise })
    Object.assign(window, { client, received: [], retries: [] })
    client.on('retry', ({ message }) => window.retries.push(message))
    void (async () => {
      for await (const { data } of client.subscribe('news', { from: 'earliest' })) window.received.push(data)
    })()
  }, relay.url)

  const publish = (data) => httpApi(gateway.url).publish([{ channel: 'news', data }])
  const received = () => page.evaluate(() => window.received)
  await publish('before')
  await expect.poll(received).toEqual(['before'])
  return { relay, pages, publish, received }
}

const WAKES = {
  'the network changes': (page) => page.evaluate(() => dispatchEvent(new Event('online'))),
  'the page is shown': (page) =>
    page.evaluate(() => dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))),
  'the clock jumps, as after a sleep': (page) =>
    page.evaluate(() => {
      const { now } = Date
      Date.now = () => now() + 10_000
    }),
}

for (const [cause, wake] of Object.entries(WAKES)) {
  test(`a link that died in silence is replaced when ${cause}`, async ({ page, start }) => {
    const { relay, publish, received } = await openReader(page, start)
    // Holding the token back keeps the next link out of the silence, where it would wait ten seconds.
    await page.evaluate(() => void (window.nextToken = Promise.withResolvers()))
    relay.silence()
    await publish('meanwhile')

    await wake(page)
    // It is the probe that finds out, and not the much slower heartbeat.
    await expect.poll(() => page.evaluate(() => window.retries.join())).toMatch(/^The gateway was silent/)
    relay.restore()
    await page.evaluate(() => window.nextToken.resolve())
    await expect.poll(received).toEqual(['before', 'meanwhile'])
  })
}

// Firefox keeps no page that has a WebSocket open: it loads it afresh.
test(
  'a page that comes back from the back/forward cache resumes',
  { tag: '@chromium' },
  async ({ page, start }) => {
    const { relay, pages, publish, received } = await openReader(page, start)
    await page.goto(`${pages.url}/elsewhere`)
    await expect.poll(relay.connections).toBe(0)
    await publish('meanwhile')

    await page.goBack({ waitUntil: 'commit' })
    // A page that was loaded afresh would have no `received`.
    await expect.poll(received).toEqual(['before', 'meanwhile'])
  },
)

const WORKER = `
import { createClient } from '/tidewire.min.js'
const client = createClient({ url: new URL(location).searchParams.get('url') })
postMessage({ window: typeof window, state: client.state })
onmessage = async () => {
  const subscription = client.subscribe('news')
  await subscription.ready
  await client.publish('news', 'hello')
  postMessage((await subscription.next()).value.data)
}`

test('in a web worker, a client connects only once it is used', async ({ page, start }) => {
  const gateway = await start.gateway()
  const relay = await start.relay(gateway.port)
  const pages = await start.pages({ '/worker.js': WORKER })
  await page.goto(pages.url)
  await page.evaluate((url) => {
    window.heard = []
    window.worker = new Worker(`/worker.js?url=${url}`, { type: 'module' })
    window.worker.addEventListener('message', ({ data }) => window.heard.push(data))
  }, relay.url)
  const heard = () => page.evaluate(() => window.heard)

  await expect.poll(heard).toEqual([{ window: 'undefined', state: 'idle' }])
  expect(relay.connections()).toBe(0)
  await page.evaluate(() => window.worker.postMessage('start', []))
  await expect.poll(async () => (await heard())[1]).toBe('hello')
})
