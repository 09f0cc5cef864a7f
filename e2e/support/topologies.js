import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from './ports.js'
import { startRedis } from './redis.js'

const SLOTS = 16_384
const QUICK_SYNC = ['--repl-diskless-sync-delay', '0']

async function until(what, condition) {
  for (const end = Date.now() + 60_000; !(await condition()); await sleep(50)) {
    if (Date.now() > end) throw new Error(`Gave up waiting until ${what}.`)
  }
}

const synced = async ({ client }) => (await client.info('replication')).includes('master_link_status:up')
const hosts = (servers) => servers.map(({ port }) => `127.0.0.1:${port}`).join()
const stopAll = (servers) => () => Promise.all(servers.map((server) => server.stop()))

/** A primary, its replica, and a Sentinel that fails over after two seconds of silence. */
export async function startSentinel() {
  const first = await startRedis({ args: QUICK_SYNC })
  const second = await startRedis({ args: [...QUICK_SYNC, '--replicaof', '127.0.0.1', `${first.port}`] })
  const servers = [first, second]
  await until('the replica has synced', () => synced(second))
  const sentinel = await startRedis({
    args: ['--sentinel'],
    config: `sentinel monitor main 127.0.0.1 ${first.port} 1\nsentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000\n`,
  })
  const ask = (...args) => sentinel.client.call('SENTINEL', ...args, 'main')
  await until('Sentinel knows the replica', async () => (await ask('REPLICAS'))[0]?.includes('ok'))
  const primaryPort = async () => Number((await ask('GET-MASTER-ADDR-BY-NAME'))[1])
  return {
    url: `redis+sentinel://${hosts([sentinel])}/main`,
    servers,
    sentinels: [sentinel],
    primary: () => primaryPort().then((port) => servers.find((server) => server.port === port)),
    replica: () => primaryPort().then((port) => servers.find((server) => server.port !== port)),
    stop: stopAll([sentinel, ...servers]),
  }
}

/** Three primaries, first in `servers`, and with `replicas: 1` a replica of each, in the same order. */
export async function startCluster({ replicas = 0 } = {}) {
  const servers = []
  for (let index = 0; index < 3 * (1 + replicas); index++) {
    const bus = await freePort()
    const args = [
      ...QUICK_SYNC,
      '--cluster-enabled',
      'yes',
      '--cluster-port',
      `${bus}`,
      '--cluster-node-timeout',
      '2000',
    ]
    const server = await startRedis({ args })
    servers.push({ ...server, bus, id: await server.client.cluster('MYID') })
  }
  const edge = (index) => Math.round((SLOTS * index) / 3)
  for (const [index, { client }] of servers.entries()) {
    if (index < 3) await client.call('CLUSTER', 'ADDSLOTSRANGE', edge(index), edge(index + 1) - 1)
    for (const { port, bus } of servers.slice(0, index))
      await client.call('CLUSTER', 'MEET', '127.0.0.1', port, bus)
  }
  for (const { client } of servers) {
    await until('the cluster has formed', async () => {
      const [info, nodes] = await Promise.all([client.cluster('INFO'), client.cluster('NODES')])
      return info.includes('cluster_state:ok') && servers.every(({ id }) => nodes.includes(id))
    })
  }
  const followers = servers.slice(3)
  for (const [index, { client }] of followers.entries())
    await client.cluster('REPLICATE', servers[index % 3].id)
  for (const replica of followers) await until('a replica has synced', () => synced(replica))
  // A primary votes only for a node that it knows to be a replica.
  for (const { client } of servers) {
    await until(
      'every node knows the replicas',
      async () => (await client.cluster('NODES')).split('slave').length > followers.length,
    )
  }
  return {
    url: `redis+cluster://${hosts(servers.slice(0, 3))}`,
    servers,
    /** The primary of `slot`, in the view of the server `asked`. */
    async ownerOf(slot, asked = servers[0]) {
      const [, , [, port]] = (await asked.client.cluster('SLOTS')).find(
        ([from, to]) => from <= slot && slot <= to,
      )
      return servers.find((server) => server.port === port)
    },
    stop: stopAll(servers),
  }
}
