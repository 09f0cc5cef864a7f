// FULL_SCALE=1 runs this with 100,000 channels and a longer tail.
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from '../support/test.js'
import { button, call, cell, goTo, groupPath, rowsOf } from './console.js'

const [CHANNELS, TAIL_SECONDS] = process.env.FULL_SCALE ? [100_000, 30] : [20_000, 6]
const PER_SECOND = 5000
const BATCH = 250
const SLOW_MICROSECONDS = 5000
const MIB = 2 ** 20

const range = (from, length) => Array.from({ length }, (_, index) => from + index)

async function publish(url, messages) {
  const { results } = await call(url, '/publish', { messages })
  expect(results.find(({ error }) => error)).toBeUndefined()
}

/** Publishes numbered messages on schedule. Resolves to the rate that it reached. */
async function feed(url, from, seconds) {
  const started = performance.now()
  for (let sent = 0; sent < seconds * PER_SECOND; sent += BATCH) {
    await sleep(Math.max(0, started + (1000 * sent) / PER_SECOND - performance.now()))
    const toMessage = (number) => ({ channel: 'ticks', data: { number, text: 'x'.repeat(200) } })
    await publish(url, range(from + sent, BATCH).map(toMessage))
  }
  return Math.round((1000 * seconds * PER_SECOND) / (performance.now() - started))
}

/**
 * Redis times a command by the clock, so on a busy machine any one of them can look slow. A command that is slow by
 * its nature is slow again and again, and that is what fails here.
 */
async function expectQuickCommands({ client }, during, work, { except = [] } = {}) {
  await client.config('SET', 'slowlog-log-slower-than', SLOW_MICROSECONDS, 'slowlog-max-len', 10_000)
  await Promise.all([client.config('RESETSTAT'), client.slowlog('RESET')])
  await work()
  const slow = await client.slowlog('GET', 10_000)
  const stats = [
    ...(await client.info('commandstats')).matchAll(/cmdstat_(\w+):calls=(\d+).*?per_call=([\d.]+)/g),
  ]
  expect(stats).not.toEqual([])
  for (const [, name, calls, mean] of stats) {
    const times = slow.filter(([, , , [command]]) => command.toLowerCase() === name).map(([, , took]) => took)
    if (mean > 100 || times.length > 0) {
      const worst = times.length > 0 ? `, the slowest ${Math.max(...times)} µs` : ''
      console.log(`${during}: ${calls} × ${name}, ${mean} µs on average, ${times.length} over 5 ms${worst}`)
    }
    if (!except.includes(name))
      expect(times.length, `slow calls of ${name}`).toBeLessThanOrEqual(2 + calls / 3)
  }
  expect(stats.map(([, name]) => name)).not.toContain('keys')
}

test(`the console copes with ${CHANNELS} channels and a fast tail`, async ({ start, page }) => {
  if (process.env.FULL_SCALE) test.slow()
  const redis = await start.redis()
  const { url } = await start.gateway({ redis: redis.url })
  for (let from = 0; from < CHANNELS; from += 1000) {
    await publish(
      url,
      range(from, 1000).map((number) => ({ channel: `user:${number}:inbox`, data: number })),
    )
  }
  await call(url, `${groupPath('user:7:inbox', 'mailer')}/pull`, { consumer: 'first' })
  const devtools = await page.context().newCDPSession(page)
  async function retained() {
    await devtools.send('HeapProfiler.collectGarbage')
    const { usedSize } = await devtools.send('Runtime.getHeapUsage')
    return { heap: usedSize, nodes: (await devtools.send('Memory.getDOMCounters')).nodes }
  }

  await expectQuickCommands(redis, 'Browsing', async () => {
    const names = cell(rowsOf(page, 'Channels'), 'Channel')
    await page.goto(`${url}/console`)
    await expect(page.getByText('Redis is healthy')).toBeVisible()
    await expect(cell(rowsOf(page, 'Groups'), 'Group')).toHaveText(['mailer'])
    await goTo(page, 'Channels')
    const first = await names.first().innerText()
    expect(await names.count()).toBeLessThan(200)
    await page.getByRole('link', { name: 'Next page' }).click()
    await expect(names.first()).not.toHaveText(first)

    const started = performance.now()
    await page.getByLabel('Search channels').fill(':12345:')
    await expect(names).toHaveText(['user:12345:inbox'])
    console.log(`Search: ${Math.round(performance.now() - started)} ms`)
    await page.getByLabel('Search channels').fill('ticks')
    await page.getByRole('link', { name: 'open “ticks”' }).click()
    await expect(page.getByText('Live', { exact: true })).toBeVisible()
  })

  const messages = cell(rowsOf(page, 'Messages'), 'Data')
  const expectCaughtUp = (total) => expect(messages.first()).toContainText(`"number":${total - 1},`)
  await feed(url, 0, 1)
  await expectCaughtUp(PER_SECOND)
  const before = await retained()
  const lateness = await page.evaluateHandle(() => {
    const delays = []
    let last = performance.now()
    setInterval(() => {
      delays.push(Math.max(0, performance.now() - last - 50))
      last = performance.now()
    }, 50)
    return delays
  })

  async function follow() {
    console.log(`Tail: ${await feed(url, PER_SECOND, TAIL_SECONDS)} messages a second for ${TAIL_SECONDS} s`)
    await expectCaughtUp((1 + TAIL_SECONDS) * PER_SECOND)
  }
  // Here most scripts are the publisher's batches. The console's own are judged in the steps before and after.
  await expectQuickCommands(redis, 'Publishing and tailing', follow, { except: ['evalsha'] })
  const delays = (await lateness.jsonValue()).toSorted((a, b) => a - b).map(Math.round)
  const median = delays[delays.length >> 1]
  const after = await retained()
  console.log(`A timer ran late by ${median} ms at the median, and ${delays.at(-1)} ms at worst`)
  console.log(`Heap: ${(before.heap / MIB).toFixed(1)} MiB, then ${(after.heap / MIB).toFixed(1)} MiB`)
  console.log(`DOM nodes: ${before.nodes}, then ${after.nodes}`)
  expect(median).toBeLessThan(500)
  // Keeping the messages of even the shorter tail would take more than 6 MiB.
  expect(after.heap - before.heap).toBeLessThan(4 * MIB)
  expect(after.nodes).toBeLessThan(5000)

  const feeding = feed(url, (1 + TAIL_SECONDS) * PER_SECOND, 1)
  await button(page, 'Pause').click()
  await expect(button(page, 'Resume')).toBeVisible()
  await feeding
  await expectQuickCommands(redis, 'Resuming and paging back', async () => {
    const total = (2 + TAIL_SECONDS) * PER_SECOND
    await button(page, 'Resume').click()
    await expectCaughtUp(total)
    await page.getByRole('link', { name: 'Older messages' }).click()
    await expectCaughtUp(total - 100)
  })
})

test('describing a group is quick, however many of its leases are overdue', async ({ start }) => {
  const redis = await start.redis()
  const { url } = await start.gateway({ redis: redis.url })
  const group = groupPath('jobs', 'billing')
  const describe = () => call(url, group, undefined, { method: 'GET' })
  await call(url, group, { ackTimeoutMs: 600_000 }, { method: 'PUT' })
  for (let batch = 0; batch < 30; batch++) {
    await publish(
      url,
      range(0, 1000).map((data) => ({ channel: 'jobs', data })),
    )
    await call(url, `${group}/pull`, { consumer: 'hoarder', max: 1000 })
  }
  await call(url, group, { ackTimeoutMs: 100 }, { method: 'PATCH' })
  await expect.poll(async () => (await describe()).consumers[0].overdue).toBe(30_000)

  await expectQuickCommands(redis, 'Describing', async () => {
    for (let round = 0; round < 10; round++) {
      await describe()
    }
  })
})
