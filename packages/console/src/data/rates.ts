import type { ProcessStats } from '@tidewire/protocol'

const COUNTERS = ['publishes', 'deliveries', 'gaps'] as const

type Rates = Record<(typeof COUNTERS)[number], number>

export type Sample = Rates & { at: number; connections: number }

export const connectionsOf = ({ connections }: ProcessStats) =>
  connections.websocket + connections.poll + connections.sse

/**
 * Turns totals into rates per second. Each process is compared with itself by its own clock, so that one which
 * starts, stops or reports late makes no spike. The answer is `undefined` until some process has reported twice.
 */
export function createRateMeter(): (processes: ProcessStats[], now: number) => Sample | undefined {
  let known = new Map<string, { report: ProcessStats; rates?: Rates }>()

  function advance(report: ProcessStats) {
    const last = known.get(report.id)
    if (!last) return { report }
    const seconds = (report.at - last.report.at) / 1000
    // Behind a balancer, one gateway may hold an older report than the one that answered before it.
    if (seconds <= 0) return last
    const rates = COUNTERS.map((name) => [name, (report[name] - last.report[name]) / seconds])
    return { report, rates: Object.fromEntries(rates) as Rates }
  }

  return (processes, now) => {
    known = new Map(processes.map((report) => [report.id, advance(report)]))
    const measured = [...known.values()].flatMap(({ rates }) => rates ?? [])
    if (measured.length === 0) return undefined
    const sample = { at: now, connections: 0, publishes: 0, deliveries: 0, gaps: 0 }
    for (const report of processes) sample.connections += connectionsOf(report)
    for (const rates of measured) for (const name of COUNTERS) sample[name] += rates[name]
    return sample
  }
}
