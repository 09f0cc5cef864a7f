import { httpApi } from '../support/http.js'
import { failureOf, publishAll, range, take } from './messages.js'
import { expect, test } from './rig.js'

for (const link of ['Redis', 'the gateway']) {
  test(`stores once when the link to ${link} dies between the write and the reply`, async ({
    rig,
    start,
  }) => {
    const direct = await rig.gateway()
    const relay = await start.relay(link === 'Redis' ? rig.redis.port : direct.port)
    const { url } = link === 'Redis' ? await rig.gateway({ redis: `redis://127.0.0.1:${relay.port}` }) : relay
    const client = rig.client(url)
    const stored = () => httpApi(direct.url).stored('orders')
    await client.publish('orders', 'first')

    relay.dropReplies()
    const publishing = client.publish('orders', 'second')
    await expect.poll(stored).toEqual(['first', 'second'])
    relay.restore()
    relay.drop()

    expect((await publishing).cursor).toBe(await direct.head('orders'))
    await client.publish('orders', 'third')
    expect(await stored()).toEqual(['first', 'second', 'third'])
  })
}

test('rejects each publish by its timeout when the gateway is gone for good', async ({ rig, start }) => {
  const gateway = await rig.gateway()
  const relay = await start.relay(gateway.port)
  const client = rig.client(relay.url)
  const publish = (n) => failureOf(client.publish('orders', n, { timeoutMs: 3000 }))
  const stored = () => httpApi(gateway.url).stored('orders')

  relay.dropReplies()
  const began = performance.now()
  const inFlight = range(3).map(publish)
  await expect.poll(stored).not.toEqual([])
  relay.cut()
  const errors = await Promise.all([...inFlight, ...range(3, 3).map(publish)])
  expect(performance.now() - began).toBeLessThan(8000)

  const written = await stored()
  for (const [n, { outcome }] of errors.entries()) {
    expect(written.includes(n) ? ['unknown'] : ['unknown', 'not-stored']).toContain(outcome)
  }
})

for (const [size, bothSizes] of [
  [1_048_577, /1048577 .* 1048576/],
  // Too large even for a request, whose envelope counts too.
  [9_000_000, /90000\d\d .* 8388608/],
]) {
  test(`refuses a message of ${size} bytes, and keeps the connection`, async ({ rig }) => {
    const client = rig.client((await rig.gateway()).url)
    const subscription = client.subscribe('files')
    await subscription.ready
    const states = []
    client.on('state', (state) => states.push(state))

    const error = await failureOf(client.publish('files', 'x'.repeat(size - '""'.length)))
    expect(error).toMatchObject({ code: 'too_large', retryable: false, outcome: 'not-stored' })
    expect(error.message).toMatch(bothSizes)

    const largest = 'x'.repeat(1_048_576 - '""'.length)
    await client.publish('files', largest)
    expect((await take(subscription, 1))[0] === largest).toBe(true)
    expect(states).toEqual([])
  })
}

test('delivers empty values unchanged, live and replayed', async ({ rig }) => {
  const [reading, writing] = await Promise.all([rig.gateway(), rig.gateway()])
  const values = [null, false, 0, '', [], {}, new Uint8Array()]
  const live = rig.client(reading.url).subscribe('values')
  await live.ready
  await publishAll(rig.client(writing.url), 'values', values)
  const replayed = rig.client(writing.url).subscribe('values', { from: 'earliest' })
  expect(await take(live, values.length)).toEqual(values)
  expect(await take(replayed, values.length)).toEqual(values)
})

test('keeps every digit of a 64-bit integer over HTTP', async ({ rig }) => {
  const { url } = await rig.gateway()
  for (const [path, body] of [
    ['/v1/channels/ids/messages', '9007199254740993'],
    ['/v1/publish', '{"messages":[{"channel":"ids","data":9007199254740993}]}'],
  ]) {
    const headers = { 'content-type': 'application/json' }
    expect((await fetch(url + path, { method: 'POST', headers, body })).status).toBe(200)
  }
  expect((await httpApi(url).pageText('ids')).match(/"data":9007199254740993\b/g)).toHaveLength(2)
})

test('refuses undefined and BigInt by name', async ({ rig }) => {
  const gateway = await rig.gateway()
  for (const publisher of [rig.client(gateway.url), gateway]) {
    for (const [data, name] of [
      [undefined, /undefined/],
      [1n, /BigInt/i],
      [{ id: 1n }, /BigInt/i],
    ]) {
      const error = await failureOf(publisher.publish('values', data))
      expect(error).toMatchObject({ code: 'invalid_request', outcome: 'not-stored' })
      expect(error.message).toMatch(name)
    }
  }
  expect(await httpApi(gateway.url).stored('values')).toEqual([])
})
