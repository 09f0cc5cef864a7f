import { once } from 'node:events'
import { createServer } from 'node:http'
import { SignJWT } from 'jose'
import { failureOf, range, take } from './messages.js'
import { startProxy } from './proxy.js'
import { expect, test as base } from './rig.js'

const jwtSecret = 's'.repeat(32)
const grants = { subscribe: ['*'], publish: ['*'] }

const sign = (seconds = 600) =>
  new SignJWT({ sub: 'ann', exp: Math.ceil(Date.now() / 1000) + seconds, tidewire: grants })
    .setProtectedHeader({ alg: 'HS256' })
    .sign(Buffer.from(jwtSecret))

const test = base.extend({
  /** An app's route that signs tokens. Each function in `faults` answers one request in its place. */
  // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  async issuer({}, use) {
    const issuer = { seconds: 600, issued: 0, faults: [], token }
    const server = createServer(async (_, response) => {
      if (issuer.faults.length > 0) return issuer.faults.shift()(response)
      issuer.issued++
      response.end(JSON.stringify({ token: await sign(issuer.seconds) }))
    })
    async function token() {
      const response = await fetch(`http://127.0.0.1:${server.address().port}`)
      return (await response.json()).token
    }
    await once(server.listen(0, '127.0.0.1'), 'listening')
    await use(issuer)
    server.close().closeAllConnections()
  },
})

function record(client, event) {
  const values = []
  client.on(event, (value) => values.push(value))
  return values
}

for (const [fault, answer] of Object.entries({
  'answers with an error page': (response) => response.writeHead(502).end('<h1>Bad Gateway</h1>'),
  'hangs up': (response) => response.destroy(),
})) {
  test(`a reconnect outlasts a token endpoint that ${fault}`, async ({ rig, start, issuer }) => {
    const gateway = await rig.gateway({ auth: { jwtSecret } })
    const relay = await start.relay(gateway.port)
    const client = rig.client(relay.url, { token: issuer.token })
    const retries = record(client, 'retry')
    const subscription = client.subscribe('news')
    await subscription.ready

    issuer.faults.push(answer)
    relay.drop()
    await gateway.publish('news', 'meanwhile')
    expect(await take(subscription, 1)).toEqual(['meanwhile'])
    expect(retries.filter(({ message }) => message.includes('token function failed'))).toHaveLength(1)
  })
}

test('a reconnect outlasts an auth hook that throws', async ({ rig, start }) => {
  let calls = 0
  const errors = []
  const gateway = await rig.gateway({
    auth: { authenticate: () => (++calls === 2 ? Promise.reject(new Error('No database')) : grants) },
    logger: { debug() {}, info() {}, warn() {}, error: ({ err }) => errors.push(err.message) },
  })
  const relay = await start.relay(gateway.port)
  const subscription = rig.client(relay.url).subscribe('news')
  await subscription.ready

  relay.drop()
  await gateway.publish('news', 'meanwhile')
  expect(await take(subscription, 1)).toEqual(['meanwhile'])
  expect(calls).toBe(3)
  expect(errors).toEqual(['No database'])
})

test('no message is missed while tokens expire on an open socket', async ({ rig, issuer }) => {
  issuer.seconds = 2
  const gateway = await rig.gateway({ auth: { jwtSecret } })
  const subscription = rig.client(gateway.url, { token: issuer.token }).subscribe('news')
  await subscription.ready

  const allExpired = Date.now() + 3500
  let published = 0
  while (Date.now() < allExpired || issuer.issued < 2) {
    const numbers = range(3, published)
    published += numbers.length
    await Promise.all(numbers.map((n) => gateway.publish('news', n)))
    expect(await take(subscription, numbers.length)).toEqual(numbers)
  }
})

test('a token that expires with no successor ends in unauthorized', async ({ rig }) => {
  const gateway = await rig.gateway({ auth: { jwtSecret } })
  const subscription = rig.client(gateway.url, { token: await sign(3) }).subscribe('news')
  await subscription.ready
  await gateway.publish('news', 'in time')

  expect(await take(subscription, 1)).toEqual(['in time'])
  expect(await failureOf(subscription.next())).toMatchObject({ code: 'unauthorized', retryable: false })
  await expect.poll(() => gateway.stats()).toMatchObject({ connections: 0, subscribers: 0 })
})

for (const path of ['/realtime', '/realtime/', '/api/v1/realtime']) {
  test(`a client works behind a proxy at ${path}`, async ({ rig }) => {
    const gateway = await rig.gateway({ auth: { jwtSecret } })
    const proxy = await startProxy(gateway.port, path.replace(/\/$/, ''))
    try {
      const client = rig.client(proxy.url + path, { token: await sign() })
      const subscription = client.subscribe('rooms/1')
      await subscription.ready
      const { cursor } = await client.publish('rooms/1', 'hello')

      expect(await take(subscription, 1)).toEqual(['hello'])
      expect(await client.head('rooms/1')).toBe(cursor)
      expect((await client.history('rooms/1')).messages).toMatchObject([{ data: 'hello', sender: 'ann' }])
    } finally {
      await proxy.stop()
    }
  })
}

test('in Node, a client connects only once it is used, and lets the process end', async ({ rig, start }) => {
  const gateway = await rig.gateway()
  await gateway.publish('news', 'hello')
  await gateway.end('news')
  const relay = await start.relay(gateway.port)

  const app = start.node('e2e/faults/unused-client.js', [relay.url])
  await app.printed(/client is/)
  expect(relay.connections()).toBe(0)
  app.child.stdin.end()
  expect(await app.exited).toEqual({
    status: 0,
    stdout: 'window is undefined, client is idle\nhello\n',
    stderr: '',
  })
})
