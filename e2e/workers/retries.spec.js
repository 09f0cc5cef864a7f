import { setTimeout as sleep } from 'node:timers/promises'
import { NonRetryableError } from '@tidewire/client/worker'
import { expect, range, test } from './queue.js'

test('a failing job is tried maxAttempts times, and its retries and redrive stay in its group', async ({
  open,
}) => {
  const queue = await open()
  const subscription = queue.client.subscribe('jobs')
  await subscription.ready
  const [attempts, elsewhere] = [[], []]
  let broken = true
  await queue.work({ group: 'other' }, ({ data }) => elsewhere.push(data))
  await queue.work({ policy: { maxAttempts: 3, backoffMs: [10] } }, ({ data }, { attempt }) => {
    if (data === 'job') attempts.push(attempt)
    if (broken) throw new Error('Out of paper.')
  })
  await queue.publish(['job'])
  await queue.reaches({ dead: 1, pending: 0, errors: 3 })
  const { messages } = await queue.call('GET', 'g/dead')
  expect(messages).toMatchObject([{ data: 'job', attempts: 3, error: 'Out of paper.' }])

  broken = false
  expect(await queue.call('POST', 'g/dead/redrive', {})).toEqual({ count: 1 })
  await queue.reaches({ dead: 0, processed: 1 })
  await queue.publish(['last'])
  await expect.poll(() => elsewhere).toEqual(['job', 'last'])
  expect(attempts).toEqual([1, 2, 3, 1])
  for (const data of ['job', 'last']) expect((await subscription.next()).value.data).toBe(data)
})

test('NonRetryableError makes a dead letter at once', async ({ open }) => {
  const queue = await open()
  await queue.publish([new Uint8Array([0, 255])])
  await queue.work({}, ({ data }) => Promise.reject(new NonRetryableError(`Cannot read ${data.join()}.`)))
  await queue.reaches({ dead: 1, errors: 1 })
  expect((await queue.call('GET', 'g/dead')).messages).toMatchObject([{ error: 'Cannot read 0,255.' }])
})

test('an ordered group succeeds in order, with three workers that fail', async ({ open }) => {
  const queue = await open()
  const done = []
  for (const n of range(3)) {
    const options = { via: n % 2, concurrency: 4, policy: { ordered: true, backoffMs: [5] } }
    await queue.work(options, async ({ data }, { attempt }) => {
      await sleep(data % 4)
      if (attempt <= data % 3) throw new Error('Not yet.')
      done.push(data)
    })
  }
  await queue.publish(range(45))
  await queue.reaches({ processed: 45, errors: 45 })
  expect(done).toEqual(range(45))
})

test('a change of policy through another gateway reaches workers that wait', async ({ open }) => {
  const queue = await open()
  const calls = []
  const work = (name) =>
    queue.work({ name, policy: { backoffMs: [0], retriesPaused: true } }, ({ data }, { attempt }) => {
      if (data !== 'bad') return
      calls.push(`${name} ${attempt}`)
      throw new Error('Bad.')
    })
  await work('first')
  await queue.publish(['bad', 'good', 'good'])
  await queue.reaches({ processed: 2, pending: 1, errors: 1 })
  await work('second')
  expect(calls).toEqual(['first 1'])

  await queue.call('PATCH', 'g', {
    retriesPaused: false,
    retryConsumer: 'second',
    maxAttempts: 3,
    onExhausted: 'drop',
  })
  // Well within the wait of a pull, so the change itself must have woken it.
  await expect.poll(() => calls, { timeout: 10_000 }).toEqual(['first 1', 'second 2', 'second 3'])
  await queue.reaches({ pending: 0, dead: 0, errors: 3 })
})

test('a pending job outlives the retention of its channel', async ({ open }) => {
  const queue = await open({ channels: [{ pattern: 'jobs', maxMessages: 10 }] })
  const retried = []
  const policy = { backoffMs: [0], retriesPaused: true }
  await queue.work({ concurrency: 100, policy }, ({ data }, { attempt }) => {
    if (attempt > 1) retried.push(data)
    else if (data === 'early') throw new Error('Later.')
  })
  await queue.publish(['early', ...range(500)])
  await queue.reaches({ processed: 500, pending: 1 })
  await queue.publish(range(500))
  await queue.call('PATCH', 'g', { retriesPaused: false })
  await queue.reaches({ processed: 1001, pending: 0 })
  expect(retried).toEqual(['early'])
})
