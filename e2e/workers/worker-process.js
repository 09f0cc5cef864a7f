// A worker that writes each job that it finishes as a line of the file `log`. The job "poison" kills it.
import { appendFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from '@tidewire/client'
import { consume } from '@tidewire/client/worker'

const { url, log, jobMs = 0, ...options } = JSON.parse(process.argv[2])

const worker = consume(createClient({ url }), 'jobs', { group: 'g', ...options }, async ({ data }) => {
  if (data === 'poison') process.kill(process.pid, 'SIGKILL')
  await sleep(jobMs)
  appendFileSync(log, `${data}\n`)
})
process.once('SIGTERM', () => void worker.close())
await worker.ready
console.log('ready')
