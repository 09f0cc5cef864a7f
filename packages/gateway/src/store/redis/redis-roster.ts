import type { ProcessStats } from '@tidewire/protocol'
import { REPORT_EVERY_MS, type Roster } from '../store.js'
import type { Keys } from './keys.js'
import type { Topology } from './topology.js'

const PARTITION = 0
const STALE_MS = 5 * REPORT_EVERY_MS

interface Report {
  /** By Redis's clock, since those of the gateways may disagree. */
  heardAt: number
  stats: ProcessStats
}

export class RedisRoster implements Roster {
  readonly #topology: Topology
  readonly #key: string
  readonly #left = new Set<string>()
  #sweepAt = 0

  constructor(topology: Topology, keys: Keys) {
    this.#topology = topology
    this.#key = keys.processes(PARTITION)
  }

  async report(stats: ProcessStats): Promise<void> {
    const { client } = this.#topology
    const report: Report = { heardAt: await this.#now(), stats }
    if (this.#left.has(stats.id)) return
    await Promise.all([
      client.hset(this.#key, stats.id, JSON.stringify(report)),
      client.pexpire(this.#key, STALE_MS),
    ])
    // The hash lives while any process does, so those that crashed must be cleared even if nobody looks.
    if (report.heardAt < this.#sweepAt) return
    this.#sweepAt = report.heardAt + 30 * STALE_MS
    await this.list()
  }

  async list(): Promise<ProcessStats[]> {
    const { client } = this.#topology
    const [now, values] = await Promise.all([this.#now(), client.hvals(this.#key)])
    const reports = values.map((json) => JSON.parse(json) as Report)
    const isStale = ({ heardAt }: Report) => now - heardAt > STALE_MS
    const stale = reports.filter(isStale).map(({ stats }) => stats.id)
    if (stale.length > 0) await client.hdel(this.#key, ...stale)
    return reports.filter((report) => !isStale(report)).map(({ stats }) => stats)
  }

  async leave(id: string): Promise<void> {
    this.#left.add(id)
    await this.#topology.client.hdel(this.#key, id)
  }

  async #now(): Promise<number> {
    const [seconds, microseconds] = await this.#topology.primary(PARTITION).time()
    return Number(seconds) * 1000 + Math.floor(Number(microseconds) / 1000)
  }
}
