// Things that happen to Redis servers. Each takes what `startRedis` returns.
import { expect } from '../support/test.js'

const replication = ({ client }) => client.info('replication')

/** Stops replication and leaves the replica fit for promotion. Freezing it would not do: its socket keeps what was sent. */
export async function holdBack(replica, primary) {
  await replica.client.config('SET', 'masterauth', 'wrong')
  await primary.client.client('KILL', 'TYPE', 'replica')
  await expect.poll(() => replication(replica)).toContain('master_link_status:down')
}

export const promoted = (server) => expect.poll(() => replication(server)).toContain('role:master')

export const replicating = (server) =>
  expect.poll(() => replication(server)).toContain('master_link_status:up')

/** The key of each channel that a server holds, by the channel's name. */
export async function channelKeys({ client }) {
  const keys = await client.keys('*:channel:*')
  return new Map(keys.map((key) => [key.slice(key.indexOf(':channel:') + ':channel:'.length), key]))
}

/** Moves a slot as `redis-cli --cluster reshard` does, but key by key, and awaits `midway` after the first. */
export async function moveSlot({ servers }, slot, from, to, midway) {
  await to.client.cluster('SETSLOT', slot, 'IMPORTING', from.id)
  await from.client.cluster('SETSLOT', slot, 'MIGRATING', to.id)
  for (let moved = 0; ; moved++) {
    const [key] = await from.client.cluster('GETKEYSINSLOT', slot, 1)
    if (!key) break
    await from.client.migrate('127.0.0.1', to.port, key, 0, 5000)
    if (moved === 0) await midway()
  }
  for (const { client } of new Set([to, from, ...servers]))
    await client.cluster('SETSLOT', slot, 'NODE', to.id)
}
