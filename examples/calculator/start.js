// What `npm run calculator` runs: the server in this process, and each worker in one of its own.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { Command, Option } from 'commander'
import { GROUPS, wholeNumber } from './settings.js'

const RESTART_MS = 1000
const STOP_MS = 5000

const flags = new Command('npm run calculator --')
  .option('--workers <n>', 'worker processes per group', '2')
  .option('--port <port>', 'default 8080; 0 picks a free one (CALCULATOR_PORT)')
  .option('--redis <url>', 'keep the channels in Redis, not in memory (TIDEWIRE_REDIS)')
  .addOption(new Option('--url <url>', 'use a gateway that is running (TIDEWIRE_URL)').conflicts('redis'))
  .parse()
  .opts()
const perGroup = wholeNumber('--workers', flags.workers, 32)
if (flags.port) process.env.CALCULATOR_PORT = flags.port
if (flags.url) process.env.TIDEWIRE_URL = flags.url
if (flags.redis) Object.assign(process.env, { TIDEWIRE_REDIS: flags.redis, TIDEWIRE_URL: '' })

const { gatewayUrl } = await import('./server.js')
const workers = new Set()
let stopping = false

function startWorker(group) {
  if (stopping) return
  const env = { ...process.env, TIDEWIRE_URL: gatewayUrl }
  const worker = fork(new URL('worker.js', import.meta.url), [group], { env })
  workers.add(worker)
  worker.once('exit', () => {
    workers.delete(worker)
    if (stopping) return
    console.log(`The ${group} worker with process ID ${worker.pid} ended. Another will take its place.`)
    setTimeout(startWorker, RESTART_MS, group)
  })
}

/** The workers go first, since they may need this process's gateway to hand their jobs back. */
async function stop() {
  stopping = true
  setTimeout(() => process.exit(1), STOP_MS)
  for (const worker of workers) worker.kill('SIGTERM')
  await Promise.all([...workers].map((worker) => once(worker, 'exit')))
  process.exit(0)
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void stop())
for (const group of GROUPS) for (let started = 0; started < perGroup; started++) startWorker(group)
