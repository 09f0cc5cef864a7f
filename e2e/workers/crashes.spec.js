import { randomInt } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect, range, test } from './queue.js'

const JOBS = range(20_000)
const handled = (log) => readFileSync(log, 'utf8').split('\n').slice(0, -1).map(Number)
const sorted = (numbers) => [...numbers].toSorted((a, b) => a - b)

async function publishJobs(queue) {
  for (let n = 0; n < JOBS.length; n += 5000) await queue.publish(JOBS.slice(n, n + 5000))
}

test('without faults, five workers on two gateways handle 20,000 jobs once each', async ({ open, start }) => {
  const queue = await open()
  const log = start.file('')
  const workers = range(5).map((n) => queue.spawn({ via: n % 2, log, concurrency: 50 }))
  await Promise.all(workers.map((worker) => worker.printed(/ready/)))
  await publishJobs(queue)
  await queue.reaches({ lag: 0, pending: 0, processed: JOBS.length, errors: 0 })
  expect(sorted(handled(log))).toEqual(JOBS)

  // Nothing calls process.exit(), so a closed worker must leave nothing behind.
  for (const worker of workers) expect(await worker.kill('SIGTERM')).toMatchObject({ status: 0, stderr: '' })
  await queue.reaches({ consumers: [] })
})

test('20,000 jobs are all handled while workers and gateways are killed', async ({ open, start }) => {
  const queue = await open()
  const log = start.file('')
  await queue.call('PUT', 'g', { ackTimeoutMs: 1000, maxAttempts: 20 })
  await publishJobs(queue)
  const spawn = (n) => queue.spawn({ via: n % 2, log, concurrency: 20, jobMs: 25 })
  const workers = range(5).map(spawn)

  for (const round of range(9)) {
    await expect
      .poll(() => handled(log).length, { intervals: [20] })
      .toBeGreaterThan(2000 * round + randomInt(1000))
    const n = randomInt(5)
    await workers[n].kill()
    workers[n] = spawn(n)
    if (round % 3 === 0) await queue.gateways[randomInt(2)].restart()
  }
  await queue.reaches({ lag: 0, pending: 0, dead: 0, processed: JOBS.length })
  expect(sorted(new Set(handled(log)))).toEqual(JOBS)
  expect((await queue.call('GET', 'g')).errors, 'leases lost to the kills').toBeGreaterThan(0)
})

test('a job that kills its worker is a dead letter, and those beside it are not', async ({ open, start }) => {
  const queue = await open()
  const log = start.file('')
  await queue.call('PUT', 'g', { ackTimeoutMs: 500, maxAttempts: 3 })
  await queue.publish([0, 1, 2, 'poison', 3, 4, 5])
  let restarting = true
  const supervise = async () => {
    while (restarting) await queue.spawn({ log, concurrency: 10, jobMs: 20 }).exited
  }
  void supervise()
  await queue.reaches({ lag: 0, pending: 0 }).finally(() => (restarting = false))
  expect((await queue.call('GET', 'g/dead')).messages).toMatchObject([{ data: 'poison', attempts: 3 }])
  expect(sorted(new Set(handled(log)))).toEqual(range(6))
})

test('1,000 consumers that vanish are forgotten, and their jobs are not', async ({ open }) => {
  const queue = await open()
  await queue.call('PUT', 'g', { ackTimeoutMs: 1000, retriesPaused: true })
  await queue.publish(range(1000))
  for (const round of range(20)) {
    await Promise.all(range(50).map((n) => queue.call('POST', 'g/pull', { consumer: `gone-${round}-${n}` })))
  }
  await queue.reaches({ lag: 0, pending: 1000 })
  await queue.call('PATCH', 'g', { retriesPaused: false })
  const seen = new Set()
  await queue.work({ name: 'heir', concurrency: 100 }, ({ data }) => seen.add(data))
  await queue.reaches({ pending: 0, dead: 0, consumers: [{ name: 'heir' }] })
  expect(sorted(seen)).toEqual(range(1000))
})
