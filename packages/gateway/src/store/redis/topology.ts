import { isIP } from 'node:net'
import { Cluster, Redis, type RedisOptions } from 'ioredis'
import type { Address, Endpoint } from './address.js'
import { PARTITIONS, SLOTS } from './keys.js'
import { SCRIPTS, type Scripted } from './scripts.js'

/** One server, Sentinel or Cluster, behind one face. */
export interface Topology {
  /** Sends each command to the right primary. Once opened, it reconnects by itself. */
  readonly client: (Redis | Cluster) & Scripted
  /** The sets of partitions that one command may span. */
  readonly spans: number[][]
  /** The client's own connection to a partition's primary. Throws if it has none. */
  primary(partition: number): Redis & Scripted
  /** Another connection to that primary, not yet open, which does not reconnect. */
  dial(partition: number): Redis
}

/** A link that owes a reply for this long is taken for dead. Without it, ioredis would wait for ever. */
export const SILENCE_MS = 4000

const retrySoon = (failures: number) => Math.min(1000, failures * 50)

function linkOptions({ username, password, db, tls }: Address, { host }: Endpoint) {
  return {
    username,
    password,
    db,
    tls: tls && { ...tls, servername: isIP(host) ? undefined : host },
    protocol: 2,
    lazyConnect: true,
    connectTimeout: SILENCE_MS,
    socketTimeout: SILENCE_MS,
    disconnectTimeout: 0,
    // `Health` asks with HELLO, which needs no permission.
    enableReadyCheck: false,
    disableClientInfo: true,
    // Commands fail with their link. ioredis would otherwise hold them, and send them long after their callers gave up.
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    scripts: SCRIPTS,
  } satisfies RedisOptions
}

function singlePrimary(address: Address): Topology {
  const { kind, endpoints, name, sentinelUsername, sentinelPassword, tls } = address
  const link = { ...linkOptions(address, endpoints[0]!), enableOfflineQueue: false }
  const options =
    kind === 'server'
      ? { ...link, ...endpoints[0] }
      : {
          ...link,
          name,
          sentinelUsername,
          sentinelPassword,
          tls,
          sentinelTLS: tls,
          enableTLSForSentinelMode: tls !== undefined,
          sentinelCommandTimeout: 1000,
          // Leave the old primary as soon as Sentinel has a new one: it takes writes until it is told.
          failoverDetector: true,
        }
  // ioredis adds to the list that it is given.
  const sentinels = () => (kind === 'sentinel' ? [...endpoints] : undefined)
  const client = new Redis({
    ...options,
    sentinels: sentinels(),
    retryStrategy: retrySoon,
    sentinelRetryStrategy: retrySoon,
  }) as Redis & Scripted
  return {
    client,
    spans: [PARTITIONS],
    primary: () => client,
    dial: () =>
      new Redis({
        ...options,
        sentinels: sentinels(),
        retryStrategy: null,
        sentinelRetryStrategy: () => null,
      }),
  }
}

function cluster(address: Address): Topology {
  const options = linkOptions(address, address.endpoints[0]!)
  const client = new Cluster(address.endpoints, {
    lazyConnect: true,
    enableOfflineQueue: false,
    clusterRetryStrategy: retrySoon,
    slotsRefreshInterval: 1000,
    // The store retries, since only it can tell a caller that an earlier attempt may have been stored.
    retryDelayOnFailover: 0,
    retryDelayOnClusterDown: 0,
    // Certificates name hosts, not the addresses that they resolve to.
    dnsLookup: (host, done) => done(null, host),
    scripts: SCRIPTS,
    redisOptions: options,
  }) as Cluster & Scripted

  function primary(partition: number): Redis & Scripted {
    const owner = client.slots[SLOTS[partition]!]?.[0]
    const node = client.nodes('master').find(({ options: { host, port } }) => `${host}:${port}` === owner)
    if (!node) throw new Error(`the cluster has no primary for slot ${SLOTS[partition]}`)
    return node as Redis & Scripted
  }
  return {
    client,
    spans: PARTITIONS.map((partition) => [partition]),
    primary,
    dial(partition) {
      const { host, port } = primary(partition).options
      return new Redis({ ...options, host, port, enableOfflineQueue: false, retryStrategy: null })
    },
  }
}

export const createTopology = (address: Address): Topology =>
  address.kind === 'cluster' ? cluster(address) : singlePrimary(address)
