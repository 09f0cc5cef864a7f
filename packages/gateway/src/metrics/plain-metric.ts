import type { Metric } from 'prom-client'

export type Labels = Record<string, string | number>

interface Sample {
  /** Where it is not the metric's own name. */
  metricName?: string
  labels: Labels
  value: number
}

/** A metric that a registry prints just as `read` gives it, without prom-client's own bookkeeping. */
export function plainMetric(
  type: 'gauge' | 'histogram',
  name: string,
  help: string,
  read: () => Sample[],
): Metric {
  const facts = { name, help, type, aggregator: 'sum' }
  return { ...facts, get: () => ({ ...facts, values: read() }) } as unknown as Metric
}
