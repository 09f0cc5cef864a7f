import { setupServer } from 'msw/node'
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest'
import { createClient } from '../index.js'
import { createTestGateway } from '../testing.js'

const url = 'http://gateway.test:8080/live'
const fake = createTestGateway({ url: `${url}/` })
const server = setupServer(...fake.handlers)
let client

beforeAll(() => server.listen({ onUnhandledRequest: 'error' }))
beforeEach(() => void (client = createClient({ url })))
afterEach(async () => {
  await client.close()
  fake.goOnline()
  fake.reset()
})
afterAll(() => server.close())

const post = (path, body, headers) => fetch(url + path, { method: 'POST', body, headers })
const poll = async (body) => (await (await post('/v1/poll', JSON.stringify(body))).json()).results

test.each(['orders', 'a/b c?%41#é'])('carries every kind of data on %s', async (channel) => {
  const values = [null, 0, '', { a: [1] }, new Uint8Array([0, 255])]
  const subscription = client.subscribe(channel)
  await subscription.ready
  for (const value of values) await client.publish(channel, value)
  expect(fake.published(channel)).toEqual(values)
  expect((await client.history(channel)).messages.map(({ data }) => data)).toEqual(values)
  await client.end(channel)
  const received = []
  for await (const { data } of subscription) received.push(data)
  expect(received).toEqual(values)
})

test('names the sender, and keeps its own copy of the data', async () => {
  const order = { total: 1 }
  fake.publish('orders', order, { sender: 'ada' })
  order.total = fake.published('orders')[0].total = 2
  const { value } = await client.subscribe('orders', { from: 'earliest' }).next()
  expect(value).toMatchObject({ sender: 'ada', data: { total: 1 } })
})

test('stores a repeated key once', async () => {
  const { cursor } = await client.publish('orders', 1, { idempotencyKey: 'k' })
  expect(await client.publish('orders', 2, { idempotencyKey: 'k' })).toEqual({ cursor, duplicate: true })
  expect(fake.published('orders')).toEqual([1])
})

test('takes a single message as JSON, text or bytes', async () => {
  for (const type of ['application/json', 'text/plain', 'application/octet-stream']) {
    await post('/v1/channels/orders/messages', '1', { 'content-type': type })
  }
  expect(fake.published('orders')).toEqual([1, '1', new Uint8Array([49])])
  expect(
    (await post('/v1/channels/orders/messages', '{', { 'content-type': 'application/json' })).status,
  ).toBe(400)
})

test('refuses a message that is too large, and those behind it', async () => {
  const calls = ['x'.repeat(1_048_576), 'behind'].map((data) => client.publish('orders', data))
  for (const { reason } of await Promise.allSettled(calls)) expect(reason.code).toBe('too_large')
  expect(fake.published('orders')).toEqual([])
})

test('fails requests while offline, and the client tries again', async () => {
  fake.goOffline()
  await expect(post('/v1/publish', '{"messages":[]}')).rejects.toThrow()
  const publishing = client.publish('orders', 1)
  await expect(client.publish('other', 1, { timeoutMs: 50 })).rejects.toMatchObject({ retryable: true })
  fake.goOnline()
  await publishing
  expect(fake.published('orders')).toEqual([1])
})

test('holds a poll until one of its channels has a message', async () => {
  const [{ start }] = await poll({ subscriptions: [{ channel: 'b', withStart: true }], wait: 30 })
  const polling = poll({ subscriptions: [{ channel: 'a' }, { channel: 'b', from: start }], wait: 30 })
  await vi.waitUntil(() => fake.subscribers('b') === 1, 10_000)
  const { cursor } = fake.publish('b', 1)
  expect(await polling).toMatchObject([{ messages: [] }, { messages: [{ data: 1 }], cursor }])
  expect(fake.subscribers()).toBe(0)
})

test('answers each subscription of a poll by itself', async () => {
  const subscriptions = [{ channel: 'a', mustExist: true }, { channel: 'a', from: 'x' }, { channel: 'a' }]
  expect(await poll({ subscriptions, wait: 30 })).toMatchObject([
    { error: { code: 'not_found' } },
    { error: { code: 'invalid_cursor' } },
    { messages: [], gap: null },
  ])
})

test('says what is wrong with a call', () => {
  expect(() => fake.trim('orders', -1)).toThrow('keep must be a whole number from 0, but got -1.')
  expect(() => fake.publish('orders:*', 1)).toThrow('cannot contain "*"')
  expect(() => fake.publish('orders', undefined)).toThrow('must be a JSON value')
})
