import { expect } from '@playwright/test'
import { failureOf, publishAll, range, take } from './messages.js'

/**
 * Declares what a subscription does on any transport and any gateway. `test` must have a `harness` fixture:
 *
 * - `client`: the client under test.
 * - `publisher`: has `publish` and `end`, and is not touched by `cut`.
 * - `cut()` and `restore()`: take the client's link away, and give it back.
 * - `trim(channel, keep)`: removes all but the last `keep` messages.
 * - `wipe()`: loses every channel.
 * - `subscribers()`: how many the gateway holds.
 */
export function describeSubscriptions(test) {
  test.describe('starting', () => starting(test))
  test.describe('resuming', () => resuming(test))
  test.describe('gaps', () => gaps(test))
  test.describe('finishing', () => finishing(test))
}

async function subscribed(client, channel, options) {
  const subscription = client.subscribe(channel, options)
  await subscription.ready
  return subscription
}

async function whileOffline({ client, cut, restore }, action) {
  await cut()
  await expect.poll(() => client.state).toBe('reconnecting')
  await action()
  await restore()
}

function recordGaps() {
  const seen = []
  return { seen, onGap: (gap) => void seen.push(gap) }
}

function starting(test) {
  test('keeps a message published between ready and the first next', async ({ harness }) => {
    const { client, publisher } = harness
    await publisher.publish('news', 'before')
    const subscription = await subscribed(client, 'news')
    const { cursor } = await publisher.publish('news', 'after')
    expect((await subscription.next()).value).toMatchObject({ channel: 'news', data: 'after', cursor })
    expect(subscription.cursor).toBe(cursor)
  })

  test('gives each subscription its own starting point', async ({ harness: { client, publisher } }) => {
    const cursors = await publishAll(publisher, 'news', range(5))
    const starts = [
      ['earliest', range(6)],
      ['latest', [5]],
      [{ last: 0 }, [5]],
      [{ last: 2 }, [3, 4, 5]],
      [{ last: 100 }, range(6)],
      [cursors[1], [2, 3, 4, 5]],
    ]
    const subscriptions = await Promise.all(starts.map(([from]) => subscribed(client, 'news', { from })))
    await publisher.publish('news', 5)
    for (const [i, [, data]] of starts.entries()) {
      expect(await take(subscriptions[i], data.length)).toEqual(data)
    }
  })

  test('survives subscribe, close and subscribe in one tick', async ({ harness }) => {
    const { client, publisher } = harness
    await publisher.publish('news', 'old')
    // Once connected, the first subscribe is really sent, and its replies come late.
    for (const held of [0, 1]) {
      const first = client.subscribe('news', { from: 'earliest' })
      first.close()
      const second = await subscribed(client, 'news')
      await publisher.publish('news', held)
      expect(await take(second, 1)).toEqual([held])
      expect(await failureOf(first.ready)).toMatchObject({ code: 'closed' })
      expect((await first.next()).done).toBe(true)
    }
  })

  test('refuses a bad cursor, and other subscriptions go on', async ({ harness: { client, publisher } }) => {
    const own = await publisher.publish('news', 'old')
    const foreign = await publisher.publish('sport', 'old')
    const bystander = await subscribed(client, 'news')
    for (const from of ['', '0', 'undefined', own.cursor.slice(0, -1), foreign.cursor]) {
      const error = await failureOf(client.subscribe('news', { from }).next())
      expect(error, `from "${from}"`).toMatchObject({ code: 'invalid_cursor', retryable: false })
    }
    await publisher.publish('news', 'new')
    expect(await take(bystander, 1)).toEqual(['new'])
  })

  test('with mustExist, refuses only a channel without messages', async ({ harness }) => {
    const { client, publisher } = harness
    const options = { mustExist: true, from: 'earliest' }
    await subscribed(client, 'news')
    expect(await failureOf(client.subscribe('news', options).next())).toMatchObject({ code: 'not_found' })
    await publisher.publish('news', 'first')
    expect(await take(client.subscribe('news', options), 1)).toEqual(['first'])
  })

  test('hands over a backlog in batches', async ({ harness: { client, publisher } }) => {
    await publishAll(publisher, 'news', range(300))
    await publisher.end('news')
    const batches = []
    for await (const batch of client.subscribe('news', { from: 'earliest' }).batches()) batches.push(batch)
    expect(batches.flat().map(({ data }) => data)).toEqual(range(300))
    expect(batches.length).toBeLessThan(30)
  })
}

function resuming(test) {
  test('gets the first messages of a channel, published while offline', async ({ harness }) => {
    const subscription = await subscribed(harness.client, 'news')
    await whileOffline(harness, () => publishAll(harness.publisher, 'news', range(3)))
    expect(await take(subscription, 3)).toEqual(range(3))
  })

  test('joins a replay of 5,000 to a publisher at full speed', async ({ harness: { client, publisher } }) => {
    await publishAll(publisher, 'news', range(5000))
    const received = []
    let published = 5000
    async function read() {
      for await (const { data } of client.subscribe('news', { from: 'earliest' })) received.push(data)
    }
    async function write() {
      // The cap keeps the beginning within the default retention.
      while (received.length < 6000 && published < 9900) {
        await publishAll(publisher, 'news', range(20, published))
        published += 20
      }
      await publisher.end('news')
    }
    await Promise.all([read(), write()])
    expect(received).toEqual(range(published))
  })

  for (const keep of [0, 1]) {
    test(`reports no gap from the head, with ${keep} messages kept`, async ({ harness }) => {
      const { client, publisher } = harness
      const cursors = await publishAll(publisher, 'news', range(5))
      await harness.trim('news', keep)
      const { seen, onGap } = recordGaps()
      const subscription = await subscribed(client, 'news', { from: cursors.at(-1), onGap })
      await publisher.publish('news', 5)
      expect(await take(subscription, 1)).toEqual([5])
      expect(seen).toEqual([])
    })
  }
}

function gaps(test) {
  /** Publishes 0 to 9, and keeps 7 to 9. */
  async function trimmedChannel({ publisher, trim }) {
    const cursors = await publishAll(publisher, 'news', range(10))
    await trim('news', 3)
    return cursors
  }

  test('counts exactly what was trimmed', async ({ harness }) => {
    const cursors = await trimmedChannel(harness)
    const trimmed = (missed) => [{ channel: 'news', reason: 'trimmed', missed, cursor: cursors[6] }]
    for (const [from, expected] of [
      [cursors[6], []],
      [cursors[5], trimmed(1)],
      [cursors[0], trimmed(6)],
      ['earliest', trimmed(7)],
      [{ last: 10 }, []],
    ]) {
      const { seen, onGap } = recordGaps()
      expect(await take(harness.client.subscribe('news', { from, onGap }), 3)).toEqual([7, 8, 9])
      expect(seen).toEqual(expected)
    }
  })

  test('reports what was trimmed while offline', async ({ harness }) => {
    const { seen, onGap } = recordGaps()
    const subscription = await subscribed(harness.client, 'news', { onGap })
    await whileOffline(harness, async () => {
      await expect.poll(harness.subscribers).toBe(0)
      await trimmedChannel(harness)
    })
    expect(await take(subscription, 3)).toEqual([7, 8, 9])
    expect(seen).toMatchObject([{ reason: 'trimmed', missed: 7 }])
  })

  test('throws the gap without onGap', async ({ harness }) => {
    await trimmedChannel(harness)
    const error = await failureOf(harness.client.subscribe('news', { from: 'earliest' }).next())
    expect(error).toMatchObject({ code: 'gap', gap: { reason: 'trimmed', missed: 7 } })
  })

  test('awaits onGap, and goes on from the cursor that it returns', async ({ harness }) => {
    const { client, publisher } = harness
    await trimmedChannel(harness)
    async function onGap() {
      const { cursor } = await publisher.publish('news', 'in the snapshot')
      await publisher.publish('news', 'after the snapshot')
      return { from: cursor }
    }
    expect(await take(client.subscribe('news', { from: 'earliest', onGap }), 1)).toEqual([
      'after the snapshot',
    ])
  })

  for (const [when, during] of [
    ['idle', (_, action) => action()],
    ['offline', whileOffline],
  ]) {
    test(`reports one reset, then the new messages, when wiped while ${when}`, async ({ harness }) => {
      const { client, publisher } = harness
      const { seen, onGap } = recordGaps()
      const subscription = await subscribed(client, 'news', { onGap })
      await publishAll(publisher, 'news', ['a', 'b'])
      expect(await take(subscription, 2)).toEqual(['a', 'b'])
      await during(harness, async () => {
        await harness.wipe()
        await publishAll(publisher, 'news', range(3))
      })
      expect(await take(subscription, 1)).toEqual([0])
      expect(seen).toHaveLength(1)
      expect(await take(subscription, 2)).toEqual([1, 2])
      expect(seen).toMatchObject([{ channel: 'news', reason: 'reset', missed: null }])
    })
  }
}

function finishing(test) {
  for (const [name, stop] of Object.entries({
    return: (subscription) => subscription.return(),
    close: (subscription) => subscription.close(),
    abort: (_, controller) => controller.abort(),
  })) {
    test(`${name} settles a waiting next, and the gateway drops the subscriber`, async ({ harness }) => {
      const controller = new AbortController()
      // It holds the connection open, so that only an unsubscribe can drop the other.
      await subscribed(harness.client, 'other')
      const subscription = await subscribed(harness.client, 'quiet', { signal: controller.signal })
      const waiting = subscription.next()
      await expect.poll(harness.subscribers).toBe(2)
      const nextTurn = new Promise((resolve) => setImmediate(resolve, ['still waiting']))
      const [result] = await Promise.race([Promise.all([waiting, stop(subscription, controller)]), nextTurn])
      expect(result).toEqual({ done: true, value: undefined })
      expect(subscription.ended).toBe(false)
      await expect.poll(harness.subscribers).toBe(1)
    })
  }

  test('finishes every loop when the channel ends, a late one too', async ({ harness }) => {
    const { client, publisher } = harness
    const live = await subscribed(client, 'job')
    await publishAll(publisher, 'job', range(3))
    await publisher.end('job')
    for (const [subscription, expected] of [
      [live, range(3)],
      [client.subscribe('job', { from: 'earliest' }), range(3)],
      [client.subscribe('job'), []],
    ]) {
      const received = []
      for await (const { data } of subscription) received.push(data)
      expect(received).toEqual(expected)
      expect(subscription.ended).toBe(true)
    }
    await expect.poll(harness.subscribers).toBe(0)
  })
}
