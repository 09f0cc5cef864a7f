// Figures that several scenarios share, each beside the function that computes it.
import { percentile } from '../statistics.js'

export const cpuShares = (unit) => ({
  serverCpu: { label: `Server ${unit}` },
  redisCpu: { label: `Redis ${unit}` },
})

export const cpuPer = ({ server, redis }, units) => ({
  cpu: (server + redis) / units,
  serverCpu: server / units,
  redisCpu: redis / units,
})

export const DELAYS = {
  medianDelay: { label: 'Median delay, ms', better: 'lower' },
  p99Delay: { label: 'p99 delay, ms' },
}

export const delaysOf = (delays) => ({
  medianDelay: percentile(delays, 0.5),
  p99Delay: percentile(delays, 0.99),
})
