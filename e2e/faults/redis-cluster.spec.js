import { failureOf, range } from './messages.js'
import { channelKeys, holdBack, moveSlot, promoted } from './redis-faults.js'
import { FULL_SCALE } from './rig.js'
import { expect, test, UNHARMED } from './traffic.js'

/** The primary that holds the first channel, and its replica. */
async function shardOf({ servers }, { channels }) {
  const held = await Promise.all(servers.slice(0, 3).map(channelKeys))
  const index = held.findIndex((keys) => keys.has(channels[0]))
  return { primary: servers[index], replica: servers[index + 3], channels: [...held[index].keys()] }
}

test('a primary of a cluster dies, and its replica lags', async ({ start, steady }) => {
  const cluster = await start.cluster({ replicas: 1 })
  const traffic = await steady({ redis: cluster.url })
  const { primary, replica, channels } = await shardOf(cluster, traffic)
  expect(channels.length).toBeLessThan(traffic.channels.length)
  await holdBack(replica, primary)
  await traffic.flowing()
  await primary.kill()
  await promoted(replica)

  const { gaps, lost, failed } = await traffic.finish({ removedBy: 'rollback' })
  expect({ gaps, failed }).toEqual({ gaps: traffic.oneResetEach(channels), failed: 0 })
  expect(lost).toBeGreaterThan(0)
})

// Each waits for an election, and Sentinel's tests cover the same faults sooner.
if (FULL_SCALE) {
  test('a primary of a cluster freezes', async ({ start, steady }) => {
    const cluster = await start.cluster({ replicas: 1 })
    const traffic = await steady({ redis: cluster.url })
    const { primary, replica, channels } = await shardOf(cluster, traffic)
    primary.signal('SIGSTOP')
    await promoted(replica)

    const { gaps, failed } = await traffic.finish({ removedBy: 'rollback' })
    expect(traffic.oneResetEach(channels)).toEqual(expect.arrayContaining(gaps))
    expect(failed).toBe(0)
  })

  test('with minReplicas, a failover in a cluster loses no acknowledged publish', async ({
    start,
    steady,
    connect,
  }) => {
    const cluster = await start.cluster({ replicas: 1 })
    const traffic = await steady({ redis: cluster.url, config: { minReplicas: 1 } })
    const { primary, replica } = await shardOf(cluster, traffic)
    await holdBack(replica, primary)
    // Some of these channels lie on that primary.
    const client = connect(traffic.gateways[0].url)
    const publishes = range(16).map((n) => client.publish(`alone:${n}`, n, { timeoutMs: 1500 }))
    expect((await failureOf(Promise.all(publishes))).outcome).toBe('unknown')

    await primary.kill()
    await promoted(replica)
    await primary.restart()
    expect(await traffic.finish({ removedBy: 'rollback' })).toMatchObject({ lost: 0, failed: 0 })
  })
}

test('a primary of a cluster hands over to its replica', async ({ start, steady }) => {
  const cluster = await start.cluster({ replicas: 1 })
  const traffic = await steady({ redis: cluster.url })
  const { replica } = await shardOf(cluster, traffic)
  await replica.client.cluster('FAILOVER')
  await promoted(replica)
  expect(await traffic.finish()).toEqual(UNHARMED)
})

test('every channel is moved to another primary of a cluster', async ({ start, steady }) => {
  const cluster = await start.cluster()
  const { servers } = cluster
  const traffic = await steady({ redis: cluster.url })
  const moves = new Map()
  for (const [index, server] of servers.entries()) {
    for (const key of (await channelKeys(server)).values())
      moves.set(await server.client.cluster('KEYSLOT', key), [server, servers[(index + 1) % 3]])
  }
  expect(moves.size).toBeGreaterThan(2)

  for (const [slot, [from, to]] of moves) {
    await from.client.config('RESETSTAT')
    // The slot stays split until a gateway has run into it.
    const redirected = () => expect.poll(() => from.client.info('errorstats')).toMatch(/_(ASK|TRYAGAIN):/)
    await moveSlot(cluster, slot, from, to, redirected)
    await traffic.flowing()
  }
  expect(await traffic.finish()).toEqual(UNHARMED)
})
