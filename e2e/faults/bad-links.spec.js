import { retainedBytes } from '../support/heap.js'
import { publishAll, range, take } from './messages.js'
import { expect, FULL_SCALE, nextFrame, test } from './rig.js'

const MB = 1_000_000

function deferred() {
  let resolve
  const promise = new Promise((settle) => (resolve = settle))
  return { promise, resolve }
}

test('a replay of 20 MB at 1 Mbit/s does not hold up control frames', async ({ rig, start }) => {
  if (FULL_SCALE) test.setTimeout(300_000)
  const gateway = await rig.gateway()
  const channels = range(40).map((n) => `backlog:${n}`)
  const items = range(50).map((n) => `${n}`.padEnd(10_000, '.'))
  for (const channel of channels) await publishAll(gateway, channel, items)

  const relay = await start.relay(gateway.port)
  relay.throttle(MB / 8)
  const client = rig.client(relay.url)
  const states = []
  client.on('state', (state) => states.push(state))
  const subscriptions = channels.map((channel) => client.subscribe(channel, { from: 'earliest' }))
  let finished = false
  const replays = Promise.all(subscriptions.map((subscription) => take(subscription, items.length)))
  const done = replays.finally(() => (finished = true))
  await subscriptions[0].ready

  // The reply to a subscribe waits behind the same data as a heartbeat, which has 20 s.
  for (const n of range(2)) {
    const began = performance.now()
    await client.subscribe(`quiet:${n}`).ready
    expect(performance.now() - began).toBeLessThan(10_000)
  }
  expect(finished).toBe(false)
  if (!FULL_SCALE) relay.restore()
  for (const received of await done) expect(received).toEqual(items)
  expect(states).toEqual(['connecting', 'connected'])
})

test('a socket that stops reading holds neither memory nor the others', async ({ rig }) => {
  const gateway = await rig.gateway()
  const stalled = rig.socket(gateway.url)
  // Its credit never runs out, so only the socket's own backpressure can protect the gateway.
  stalled.emit('subscribe', { id: 1, channel: 'video', credit: 1000 * MB })
  await nextFrame(stalled, 'subscribed')
  const { ws } = stalled.io.engine.transport
  ws.pause()
  const healthy = rig.client(gateway.url).subscribe('video')
  await healthy.ready

  const padding = '.'.repeat(MB / 10)
  async function pump(megabytes) {
    for (const round of range(megabytes)) {
      const numbers = range(10, 10 * round)
      const items = numbers.map((n) => ({ n, padding }))
      await publishAll(gateway, 'video', items)
      expect((await take(healthy, 10)).map(({ n }) => n)).toEqual(numbers)
    }
  }
  await pump(10)
  const before = retainedBytes()
  await pump(190)
  expect(retainedBytes() - before).toBeLessThan(20 * MB)
  expect(gateway.stats().subscribers).toBe(2)

  const gap = nextFrame(stalled, 'gap')
  ws.resume()
  expect(await gap).toMatchObject({ reason: 'trimmed' })
})

test('10,000 subscribes cut off while being authorized leave nothing behind', async ({ rig }) => {
  if (FULL_SCALE) test.setTimeout(300_000)
  const perSocket = FULL_SCALE ? 1 : 25
  const hooks = new Map()
  const grants = { sub: 'ann', subscribe: ['*'] }
  const authenticate = ({ url }) => hooks.get(new URL(url, 'http://localhost').searchParams.get('n'))()
  const gateway = await rig.gateway({ auth: { authenticate } })

  /** Disconnects while the hook's `heldCall`th call waits: 1 is the handshake's, 2 is a renewal's. */
  async function abandon(n, heldCall) {
    const asked = deferred()
    const answer = deferred()
    let calls = 0
    hooks.set(`${n}`, () => (++calls < heldCall ? grants : (asked.resolve(), answer.promise)))
    const socket = rig.socket(`${gateway.url}?n=${n}`)
    socket.emit('authenticate', {})
    for (const id of range(perSocket)) socket.emit('subscribe', { id, channel: `c:${n}:${id}`, credit: MB })
    await asked.promise
    const { ws } = socket.io.engine.transport
    const closed = new Promise((resolve) => ws.once('close', resolve))
    socket.disconnect()
    await closed
    answer.resolve(grants)
  }
  // Only a socket that is past its handshake sends its subscribes, so those alone make up the 10,000.
  for (let n = 0; n < 10_000 / perSocket; n += 20) {
    await Promise.all([...range(20, n).map((i) => abandon(i, 2)), abandon(-1 - n, 1)])
  }
  await expect.poll(() => gateway.stats()).toEqual({ connections: 0, readers: 0, subscribers: 0 })
})
