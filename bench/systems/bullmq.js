import { setImmediate as nextTurn } from 'node:timers/promises'
import { Queue, Worker } from 'bullmq'
import { Redis } from 'ioredis'

const connect = (url) => new Redis(url, { maxRetriesPerRequest: null })

/** Adds each turn's jobs with one `addBulk`, BullMQ's fastest way in. */
function bulkAdder(queue) {
  let jobs = []
  let added
  return (data) => {
    if (jobs.push({ name: 'job', data }) === 1) {
      added = nextTurn().then(() => {
        const batch = jobs
        jobs = []
        return queue.addBulk(batch)
      })
    }
    return added
  }
}

export function publisher(url) {
  const options = { connection: connect(url), defaultJobOptions: { removeOnComplete: true } }
  const adders = {}
  return (name, data) => (adders[name] ??= bulkAdder(new Queue(name, options)))(data)
}

export function consume(url, name, concurrency, onData) {
  const worker = new Worker(name, async (job) => onData(job.data), { connection: connect(url), concurrency })
  return worker.waitUntilReady()
}

export const countStored = ({ url }, name) => new Queue(name, { connection: connect(url) }).getWaitingCount()
