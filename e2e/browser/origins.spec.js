import { httpApi } from '../support/http.js'
import { runCli } from '../support/process.js'
import { expect, test } from '../support/test.js'

const env = {
  TIDEWIRE_JWT_SECRET: 'a secret for the tests of other origins',
  TIDEWIRE_API_KEY: 'a-key-for-the-tests-of-other-origins',
}

const CHAT = `
import { createClient } from '/tidewire.min.js'
export async function chat(options) {
  const client = createClient(options)
  const subscription = client.subscribe('chat')
  await subscription.ready
  await client.publish('chat', 'hello')
  await client.publish('chat', new Uint8Array([0, 255]))
  const [text, bytes] = [(await subscription.next()).value, (await subscription.next()).value]
  const { messages } = await client.history('chat', { from: { last: 1 } })
  const refusal = await client.subscribe('private').next().catch((error) => error.code)
  await client.close()
  return {
    text: text.data,
    sender: text.sender,
    bytes: [...bytes.data],
    inHistory: messages[0].cursor === bytes.cursor,
    refusal,
  }
}`

const WORKER = `
import { chat } from '/chat.js'
onmessage = ({ data }) => chat(data).then(postMessage, (error) => postMessage(String(error)))`

const PAGE = `<!doctype html>
<title>Another origin</title>
<script type="module">
  import { chat } from '/chat.js'
  window.places = {
    page: chat,
    'web worker': (options) => new Promise((resolve) => {
      const worker = new Worker('/worker.js', { type: 'module' })
      worker.onmessage = ({ data }) => resolve(data)
      worker.postMessage(options)
    }),
  }
</script>`

/** Opens a page whose host and port both differ from its gateway's, and makes a token for it. */
async function openElsewhere(page, start) {
  const pages = await start.pages({ '/': PAGE, '/chat.js': CHAT, '/worker.js': WORKER })
  const origin = pages.url.replace('127.0.0.1', 'localhost')
  const [{ url }, { stdout }] = await Promise.all([
    start.gateway({ env, config: { origins: [origin] } }),
    runCli(['token', '--sub', 'ada', '--subscribe', 'chat', '--publish', 'chat'], { env }),
    page.goto(origin),
  ])
  return { url, token: stdout.trim(), unlistedOrigin: pages.url }
}

for (const place of ['page', 'web worker']) {
  test(`a ${place} on another origin subscribes and publishes on each transport`, async ({ page, start }) => {
    const { url, token } = await openElsewhere(page, start)
    for (const transport of ['websocket', 'poll']) {
      const options = { url, token, transports: [transport] }
      expect(
        await page.evaluate(({ place, options }) => window.places[place](options), { place, options }),
        transport,
      ).toEqual({ text: 'hello', sender: 'ada', bytes: [0, 255], inHistory: true, refusal: 'forbidden' })
    }
  })
}

test('an EventSource with a token reads from a listed origin, and from no other', async ({ page, start }) => {
  const { url, token, unlistedOrigin } = await openElsewhere(page, start)
  await httpApi(url, env.TIDEWIRE_API_KEY).publish([{ channel: 'chat', data: 'hello' }])
  const firstEvent = () =>
    page.evaluate(
      (url) =>
        new Promise((resolve) => {
          const source = new EventSource(url)
          source.addEventListener('message', ({ data }) => resolve(JSON.parse(data).data))
          source.addEventListener('error', () => resolve('refused'))
        }),
      `${url}/v1/events?channel=chat&from=earliest&token=${token}`,
    )

  expect(await firstEvent()).toBe('hello')
  await page.goto(unlistedOrigin)
  expect(await firstEvent()).toBe('refused')
})
