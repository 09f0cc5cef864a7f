import { failureOf } from './messages.js'
import { holdBack, promoted, replicating } from './redis-faults.js'
import { expect, test } from './traffic.js'

test('Sentinel promotes a replica that lags', async ({ start, steady }) => {
  const { url, servers } = await start.sentinel()
  const [primary, replica] = servers
  const traffic = await steady({ redis: url })
  await holdBack(replica, primary)
  await traffic.flowing()
  await primary.kill()
  await promoted(replica)

  const { gaps, lost, failed } = await traffic.finish({ removedBy: 'rollback' })
  expect({ gaps, failed }).toEqual({ gaps: traffic.oneResetEach(), failed: 0 })
  expect(lost).toBeGreaterThan(0)
})

test('the primary freezes, is replaced by Sentinel, and thaws', async ({ start, steady }) => {
  const { url, servers } = await start.sentinel()
  const [primary, replica] = servers
  const traffic = await steady({ redis: url })
  primary.signal('SIGSTOP')
  await promoted(replica)
  await traffic.flowing()
  // For some seconds it still takes itself for the primary.
  primary.signal('SIGCONT')
  expect(await traffic.finish({ removedBy: 'rollback' })).toMatchObject({ failed: 0 })
})

test('with minReplicas, a failover loses no acknowledged publish', async ({ start, steady, connect }) => {
  const { url, servers } = await start.sentinel()
  const [primary, replica] = servers
  const traffic = await steady({ redis: url, config: { minReplicas: 1 } })
  await holdBack(replica, primary)
  const error = await failureOf(connect(traffic.gateways[0].url).publish('alone', 1, { timeoutMs: 2500 }))
  expect(error.outcome).toBe('unknown')

  await primary.kill()
  await promoted(replica)
  // Publishes wait until the new primary has a replica too. Sentinel would take ten seconds to give this order.
  await primary.restart()
  await primary.client.replicaof('127.0.0.1', replica.port)
  await replicating(primary)
  expect(await traffic.finish({ removedBy: 'rollback' })).toMatchObject({ lost: 0, failed: 0 })
})
