import { HttpResponse } from 'msw'
import { describe, expect, test, vi } from 'vitest'
import { eventually, mockNetwork, pass, until, URL } from '../network.support.js'

const network = mockNetwork()
const published = { cursor: 'c1', duplicate: false }
const page = { messages: [], cursor: 'c9', gap: null, hasMore: false, ended: false }
const stored = ({ body }) => HttpResponse.json({ results: JSON.parse(body).messages.map(() => published) })
const refusal = (status, code) =>
  HttpResponse.json({ error: { code, message: code, retryable: false } }, { status })
const silence = () => new Promise(() => {})

describe('publishing', () => {
  test('sends the calls of one tick as one batch, and leaves nothing running', async () => {
    const requests = network.serve(stored)
    const client = network.client({ url: `${URL}/realtime`, token: 'key' })
    const values = [null, false, 0, '', { text: 'é"\n' }]
    const calls = values.map((data) => client.publish('a"b', data))
    calls.push(client.publish('bytes', new Uint8Array([0, 255]), { idempotencyKey: 'k' }))
    expect(await Promise.all(calls)).toEqual(calls.map(() => published))
    expect(requests).toMatchObject([
      { path: '/realtime/v1/publish', headers: { authorization: 'Bearer key' } },
    ])
    expect(JSON.parse(requests[0].body).messages).toEqual([
      ...values.map((data) => ({ channel: 'a"b', data })),
      { channel: 'bytes', data: 'AP8=', encoding: 'base64', idempotencyKey: 'k' },
    ])
    expect(client.state).toBe('idle')
    expect(vi.getTimerCount()).toBe(0)
  })

  test.each([
    ['a lost reply', () => HttpResponse.error()],
    ['a silent link', silence],
    ["a proxy's 502", () => HttpResponse.html('<h1>Bad Gateway</h1>', { status: 502 })],
  ])('repeats the request under the same key after %s', async (_, fault) => {
    const requests = network.serve((request, index) => (index === 0 ? fault() : stored(request)))
    const call = network.client().publish('orders', 1, { timeoutMs: Infinity })
    await until(() => requests[0])
    expect(await eventually(call)).toEqual(published)
    expect(requests[0].headers['idempotency-key']).toMatch(/^\w{25}$/)
    expect(requests[1]).toEqual(requests[0])
  })

  test('rejects by its timeout, with an outcome, when the gateway is gone', async () => {
    network.serve(silence)
    const call = network.client().publish('orders', 1, { timeoutMs: 500 })
    await expect(eventually(call)).rejects.toMatchObject({ code: 'timeout', outcome: 'unknown' })
  })

  test('gives each call its own result', async () => {
    const error = { code: 'too_large', message: '9 bytes, limit 8.', retryable: false }
    network.serve(() => HttpResponse.json({ results: [{ error }, published] }))
    const client = network.client()
    expect(await Promise.allSettled([client.publish('a', 1), client.publish('b', 2)])).toMatchObject([
      { reason: { ...error, outcome: 'not-stored' } },
      { value: published },
    ])
  })

  test.each([
    [413, 'too_large', 'not-stored'],
    [404, 'not_found', 'not-stored'],
    [429, 'rate_limited', 'not-stored'],
    [405, 'invalid_request', 'not-stored'],
    [200, 'invalid_request', 'unknown'],
  ])("a proxy's page with status %i is %s", async (status, code, outcome) => {
    network.serve(() => HttpResponse.html('<html>', { status }))
    const message = expect.stringContaining(`HTTP ${status}`)
    await expect(network.client().publish('orders', 1)).rejects.toMatchObject({ code, outcome, message })
  })

  test('ends a channel after the publishes before it', async () => {
    const requests = network.serve((request) =>
      request.body ? stored(request) : HttpResponse.json({ cursor: 'c2' }),
    )
    const client = network.client()
    expect(await Promise.all([client.publish('a/b', 1), client.end('a/b')])).toEqual([
      published,
      { cursor: 'c2' },
    ])
    expect(requests.map(({ path }) => path)).toEqual(['/v1/publish', '/v1/channels/a%2Fb/end'])
  })

  test('close() lets publishes finish', async () => {
    network.serve(stored)
    const client = network.client()
    expect(await Promise.all([client.publish('orders', 1), client.close()])).toEqual([published, undefined])
  })

  test('close() fails what stays unanswered, and leaves no timer', async () => {
    const requests = network.serve(silence)
    const client = network.client()
    const calls = Promise.allSettled([client.publish('orders', 1), client.head('orders')])
    await until(() => requests[1])
    await eventually(client.close())
    expect(await calls).toMatchObject([
      { reason: { code: 'closed', outcome: 'unknown' } },
      { reason: { code: 'closed' } },
    ])
    expect(vi.getTimerCount()).toBe(0)
  })
})

describe('tokens', () => {
  test('one is reused until shortly before it expires, or until reauthenticate()', async () => {
    network.serve(stored)
    const token = vi.fn(
      () => `h.${Buffer.from(`{"exp":${Date.now() / 1000 + 600}}`).toString('base64url')}.s`,
    )
    const client = network.client({ token })
    const askedAfter = async (ms) => {
      await pass(ms)
      await client.publish('orders', 1)
      return token.mock.calls.length
    }
    expect([await askedAfter(0), await askedAfter(560_000), await askedAfter(20_000)]).toEqual([1, 1, 2])
    await client.reauthenticate()
    expect(await askedAfter(0)).toBe(3)
  })

  test('a 401 gets one more token, and no third', async () => {
    const requests = network.serve(() => refusal(401, 'unauthorized'))
    const call = network.client({ token: () => `t${requests.length}` }).publish('orders', 1)
    await expect(call).rejects.toMatchObject({ code: 'unauthorized', outcome: 'not-stored' })
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer t0', 'Bearer t1'])
  })

  test('a function that throws is called again', async () => {
    network.serve(stored)
    const token = vi.fn().mockRejectedValueOnce(new Error('503')).mockResolvedValue('key')
    expect(await eventually(network.client({ token }).publish('orders', 1, { timeoutMs: Infinity }))).toEqual(
      published,
    )
  })
})

describe('reading', () => {
  test('head and history ask for the right page', async () => {
    const requests = network.serve(() => HttpResponse.json(page))
    const client = network.client()
    expect(await client.head('a b?')).toBe('c9')
    await client.history('a', { from: { last: 5 } })
    await client.history('a', { before: 'c3', limit: 2 })
    expect(requests.map(({ path }) => path)).toEqual([
      '/v1/channels/a%20b%3F/messages?from=latest',
      '/v1/channels/a/messages?last=5',
      '/v1/channels/a/messages?before=c3&limit=2',
    ])
  })

  test('history decodes bytes', async () => {
    const message = { channel: 'a', cursor: 'c1', timestamp: 1, data: 'AP8=' }
    network.serve(() =>
      HttpResponse.json({ ...page, messages: [message, { ...message, encoding: 'base64' }] }),
    )
    expect(await network.client().history('a')).toStrictEqual({
      ...page,
      messages: [message, { ...message, data: new Uint8Array([0, 255]) }],
    })
  })

  test('a permanent failure is not retried', async () => {
    const requests = network.serve(() => refusal(403, 'forbidden'))
    await expect(network.client().head('a')).rejects.toMatchObject({ code: 'forbidden' })
    expect(requests).toHaveLength(1)
  })

  test('passing failures are retried for 30 seconds', async () => {
    const requests = network.serve(() => HttpResponse.text('Down', { status: 503 }))
    const start = Date.now()
    await expect(eventually(network.client().head('a'))).rejects.toMatchObject({ retryable: true })
    expect(Date.now() - start).toBe(30_000)
    expect(requests.length).toBeGreaterThan(1)
  })
})
