import { HttpResponse } from 'msw'
import { describe, expect, test } from 'vitest'
import { eventually, mockNetwork, pass, take, until } from '../network.support.js'

const network = mockNetwork()

const refusal = (status, code, retryable = false) =>
  HttpResponse.json({ error: { code, message: code, retryable } }, { status })

/** The number n is the message at cursor `cn`. */
const page = (numbers, data = (n) => n) => ({
  messages: numbers.map((n) => ({ cursor: `c${n}`, timestamp: n, data: data(n) })),
  cursor: `c${numbers.at(-1) ?? 0}`,
})

/** Starts every subscription at `c0`, and holds each poll that waits until the test answers it. */
function servePolls(intercept = () => {}) {
  const held = []
  network.serve((request) => {
    const { subscriptions, wait } = JSON.parse(request.body)
    const reply = intercept(request)
    if (reply) return reply
    if (wait === 0)
      return HttpResponse.json({ results: subscriptions.map(() => ({ ...page([]), start: 'c0' })) })
    return new Promise((respond) => {
      const answer = (...results) => respond(HttpResponse.json({ results }))
      held.push({ subscriptions, token: request.headers.authorization, respond, answer })
    })
  })
  return (index) => until(() => held[index])
}

function watch(client) {
  const seen = []
  client.on('state', (state) => seen.push(state))
  client.on('retry', ({ code }) => seen.push(code))
  return seen
}

describe('polling', () => {
  const pollingClient = (options) => network.client({ transports: ['poll'], ...options })

  test('leaves out a subscription whose inbox is full, until the app reads', async () => {
    const poll = servePolls()
    const client = pollingClient()
    const slow = client.subscribe('slow')
    client.subscribe('other')
    ;(await poll(0)).answer(
      page([1], () => 'x'.repeat(600_000)),
      page([]),
    )
    expect((await poll(1)).subscriptions).toEqual([{ channel: 'other', from: 'c0' }])
    await slow.next()
    expect((await poll(2)).subscriptions).toContainEqual({ channel: 'slow', from: 'c1' })
    expect(network.peers).toEqual([])
  })

  test('gives up a poll that is never answered', async () => {
    const poll = servePolls()
    const client = pollingClient()
    const seen = watch(client)
    const subscription = client.subscribe('orders')
    await poll(0)
    await pass(30_100)
    ;(await poll(1)).answer(page([1]))
    expect(await take(subscription, 1)).toEqual([1])
    expect(seen).toEqual(['connecting', 'connected', 'timeout', 'reconnecting', 'connected'])
  })

  test('renews a refused token, and fails when the fresh one is refused too', async () => {
    let asked = 0
    const poll = servePolls(
      ({ headers }) => headers.authorization === 'Bearer t3' && refusal(401, 'unauthorized'),
    )
    const subscription = pollingClient({ token: () => `t${++asked}` }).subscribe('orders')
    ;(await poll(0)).respond(refusal(401, 'unauthorized'))
    await pass(200)
    expect((await poll(1)).token).toBe('Bearer t2')
    ;(await poll(1)).respond(refusal(401, 'unauthorized'))
    await expect(eventually(subscription.next())).rejects.toMatchObject({ code: 'unauthorized' })
    expect(asked).toBe(3)
  })

  test('renews a JWT ahead of its expiry, and stays connected', async () => {
    const poll = servePolls()
    const token = () => `h.${btoa(JSON.stringify({ exp: Date.now() / 1000 + 10 }))}.s`
    const client = pollingClient({ token })
    const seen = watch(client)
    client.subscribe('orders')
    const first = await poll(0)
    await pass(8100)
    expect((await poll(1)).token).not.toBe(first.token)
    expect(seen).toEqual(['connecting', 'connected'])
  })

  test.each([
    ['a busy gateway', () => refusal(429, 'rate_limited', true)],
    ["a proxy's 404", () => new HttpResponse('no upstream', { status: 404 })],
    ["a captive portal's page", () => HttpResponse.html('<h1>Sign in</h1>')],
  ])('outlasts %s', async (_, reply) => {
    const poll = servePolls()
    const subscription = pollingClient().subscribe('orders')
    ;(await poll(0)).respond(reply())
    await pass(200)
    ;(await poll(1)).answer(page([1]))
    expect(await take(subscription, 1)).toEqual([1])
  })

  test('refuses only the subscription that is one too many', async () => {
    const poll = servePolls()
    const client = pollingClient()
    const subscriptions = Array.from({ length: 1001 }, () => client.subscribe('orders'))
    await expect(subscriptions[1000].ready).rejects.toMatchObject({ code: 'limit_exceeded' })
    expect((await poll(0)).subscriptions).toHaveLength(1000)
  })
})

describe('falling back', () => {
  test.each([
    ['is cut', (peer) => peer.drop()],
    ['hangs', () => pass(3000)],
  ])('polls while the WebSocket %s, and moves back unnoticed', async (_, fault) => {
    const poll = servePolls()
    const client = network.client()
    const seen = watch(client)
    const subscription = client.subscribe('orders')
    await fault(await network.peer())
    ;(await poll(0)).answer(page([1, 2]))
    const stale = await poll(1)
    await pass(9000)

    const peer = (await network.peer(1)).accept()
    expect(await peer.frame('subscribe')).toMatchObject({ channel: 'orders', from: 'c2' })
    stale.answer(page([3]))
    peer.deliver(await peer.start(0, 'c2'), [3, 4])
    expect(await take(subscription, 4)).toEqual([1, 2, 3, 4])
    expect(seen).toEqual(['connecting', 'connected'])
  })

  test('waits for a slow WebSocket when polling fails', async () => {
    servePolls(() => HttpResponse.error())
    const subscription = network.client().subscribe('orders')
    const peer = await network.peer()
    await pass(5000)
    await peer.accept().start()
    await subscription.ready
    expect(network.peers).toHaveLength(1)
  })

  test('never moves to a WebSocket that has an outdated token', async () => {
    const poll = servePolls()
    let asked = 0
    const client = network.client({ token: () => `t${++asked}` })
    client.subscribe('orders')
    const outdated = await network.peer()
    await pass(3000)
    await poll(0)
    await client.reauthenticate()
    await pass(2000)
    expect((await network.peer(1)).handshake.token).toBe('t2')
    expect(outdated.closed).toBe(true)
  })
})
