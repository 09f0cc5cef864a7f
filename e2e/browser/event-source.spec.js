import { httpApi } from '../support/http.js'
import { nginx } from '../support/nginx.js'
import { expect, test as base } from '../support/test.js'

const test = base.extend({ nginx })

/** Opens a plain `EventSource` on a page without the SDK. Resolves to a reader of its `[type, body]` pairs. */
async function listen(page, start, url) {
  await page.goto((await start.pages({ '/': '<!doctype html><title>No SDK</title>' })).url)
  await page.evaluate((url) => {
    window.events = []
    window.source = new EventSource(url)
    for (const name of ['message', 'gap', 'end'])
      window.source.addEventListener(name, ({ data }) => window.events.push([name, JSON.parse(data)]))
    return new Promise((resolve) => window.source.addEventListener('ready', () => resolve()))
  }, url)
  return async (channel) =>
    (await page.evaluate(() => window.events)).filter(([, body]) => body.channel === channel)
}

const messages = (...items) => items.map((data) => ['message', { data }])

/** Takes two channels through a restart, a wipe and their end. `front` gives the URL that the page reads. */
async function outlastFaults(page, start, front) {
  const redis = await start.redis()
  const [reading, writing] = await Promise.all([0, 1].map(() => start.gateway({ redis: redis.url })))
  const api = httpApi(writing.url)
  const url = await front(reading, writing)
  const events = await listen(page, start, `${url}/v1/events?channel=busy&channel=quiet`)
  const publishToBoth = (data) => api.publish(['busy', 'quiet'].map((channel) => ({ channel, data })))
  async function expectOnBoth(expected) {
    await expect.poll(() => events('busy')).toMatchObject([...messages('first'), ...expected])
    await expect.poll(() => events('quiet')).toMatchObject(expected)
  }

  // `quiet` has had no event by the kill, so only the other channel's event ID can hold its place.
  await api.publish([{ channel: 'busy', data: 'first' }])
  await expectOnBoth([])
  await reading.kill()
  await publishToBoth('meanwhile')
  await reading.restart()
  await expectOnBoth(messages('meanwhile'))

  await redis.client.flushall()
  await publishToBoth('afresh')
  const wiped = [...messages('meanwhile'), ['gap', { reason: 'reset', missed: null }], ...messages('afresh')]
  await expectOnBoth(wiped)

  await Promise.all(['busy', 'quiet'].map(api.end))
  await expect.poll(() => page.evaluate(() => window.source.readyState === EventSource.CLOSED)).toBe(true)
  await expectOnBoth([...wiped, ['end', {}]])
}

// Firefox closes an EventSource for good when a reconnect is refused, so it needs a gateway that is up.
test('an EventSource resumes across a restart, and sees a wipe', { tag: '@chromium' }, ({ page, start }) =>
  outlastFaults(page, start, ({ url }) => url),
)

test('an EventSource behind nginx resumes on another gateway, and sees a wipe', ({ page, start, nginx }) =>
  outlastFaults(page, start, async (...gateways) => (await nginx(gateways.map(({ port }) => port))).url))

test('text with line breaks, or that looks like an event field, arrives as text', async ({ page, start }) => {
  const gateway = await start.gateway()
  const channel = 'data: a, b & c.ü'
  const path = encodeURIComponent(channel)
  const events = await listen(page, start, `${gateway.url}/v1/events?channel=${path}`)
  async function post(type, body) {
    const init = { method: 'POST', headers: { 'content-type': type }, body }
    expect((await fetch(`${gateway.url}/v1/channels/${path}/messages`, init)).status).toBe(200)
  }

  const texts = [
    'a\nb\r\nc\rd\u2028e',
    '\n\nevent: end\ndata: {}\n\n',
    'id: 0',
    'retry: 1',
    ': note',
    ' 🌊\0',
  ]
  for (const text of texts) await post('text/plain', text)
  // JSON is passed on as it came, and so may hold line breaks of its own.
  const layouts = ['\n', '\r\n', '\r', '\n\n']
  for (const space of layouts) await post('application/json', `{${space}"id":${space}1${space}}`)

  await expect
    .poll(() => events(channel))
    .toMatchObject(messages(...texts, ...layouts.map(() => ({ id: 1 }))))
})
