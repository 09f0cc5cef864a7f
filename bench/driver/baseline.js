import { setTimeout as sleep } from 'node:timers/promises'
import { liveBytes, redisBytes } from './meters.js'

const IDLE_WINDOWS = 3
const IDLE_WINDOW_MS = 200
// Compiled code and caches move the readings by about this much, whatever is stored.
const NOISE_BYTES = { server: 512 * 1024, redis: 64 * 1024 }

/** Reads what a warm gateway and Redis use at rest, and returns meters that leave that out. */
export async function takeBaseline(stack) {
  const windows = []
  while (windows.length < IDLE_WINDOWS) windows.push(await stack.cost(() => sleep(IDLE_WINDOW_MS)))
  // The quietest window, as the compiler may still be busy with the warm-up.
  const idleRate = (part) => Math.min(...windows.map((cost) => cost[part] / cost.seconds))

  const memory = async () => ({
    server: await liveBytes(stack.servers[0]),
    redis: await redisBytes(stack.redis),
  })
  const atRest = await memory()

  return {
    /** Microseconds of CPU for each of the `units` that `task` handles. */
    async cpuPer(units, task) {
      const cost = await stack.cost(task)
      const of = (part) => Math.max(0, cost[part] - idleRate(part) * cost.seconds) / units
      return { serverCpu: of('server'), redisCpu: of('redis') }
    },
    /** Bytes gained since the baseline for each of `units`, or 0 if the gain is within the noise. */
    async memoryPer(units) {
      const now = await memory()
      const of = (part) =>
        now[part] - atRest[part] < NOISE_BYTES[part] ? 0 : (now[part] - atRest[part]) / units
      return { serverMemory: of('server'), redisMemory: of('redis') }
    },
  }
}
