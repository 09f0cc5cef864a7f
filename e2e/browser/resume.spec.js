import { readFileSync } from 'node:fs'
import { httpApi } from '../support/http.js'
import { repositoryPath } from '../support/process.js'
import { expect, test } from '../support/test.js'

test('a page and tail read a whole file while their gateway is killed twice', async ({ page, start }) => {
  const text = readFileSync(repositoryPath('node_modules/typescript/lib/lib.dom.d.ts'), 'utf8')
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/)
  expect(lines.length).toBeGreaterThan(20_000)

  const redis = await start.redis()
  const options = { redis: redis.url, config: { channels: [{ pattern: '*', maxMessages: 100_000 }] } }
  const [writing, reading, pages] = await Promise.all([
    start.gateway(options),
    start.gateway(options),
    start.pages(),
  ])
  const tail = start.cli(['tail', 'file', '--from', 'earliest', '--url', reading.url])
  await page.goto(pages.url)
  await page.evaluate(async (url) => {
    const subscription = tidewire.createClient({ url }).subscribe('file')
    window.lines = []
    window.finished = (async () => {
      for await (const { data } of subscription) window.lines.push(data)
    })()
    await subscription.ready
  }, reading.url)

  // The file goes in by fifths, so that each kill falls in mid-publish however fast the machine is.
  const publish = start.cli(['publish', 'file', '--text', '--url', writing.url])
  const bytes = Buffer.from(text)
  const fifth = Math.ceil(bytes.length / 5)
  const feed = (part) => publish.child.stdin.write(bytes.subarray(part * fifth, (part + 1) * fifth))
  const linesBefore = (part) => bytes.toString('utf8', 0, part * fifth).split('\n').length
  const slowestReader = async () =>
    Math.min(tail.output.stdout.split('\n').length - 1, await page.evaluate(() => window.lines.length))

  for (const part of [0, 2]) {
    feed(part)
    // Only the gateway that is running now can have delivered a line of this part.
    await expect.poll(slowestReader, { intervals: [10] }).toBeGreaterThan(linesBefore(part))
    feed(part + 1)
    await reading.restart()
  }
  feed(4)
  publish.child.stdin.end()
  const published = await publish.exited
  expect(published).toMatchObject({ status: 0, stderr: '' })
  expect(JSON.parse(published.stdout).published).toBe(lines.length)
  await httpApi(writing.url).end('file')

  const { status, stdout, stderr } = await tail.exited
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
  const printed = stdout.trimEnd().split('\n')
  expect(printed.map((line) => JSON.parse(line).data)).toEqual(lines)
  expect(JSON.parse(await page.evaluate(() => finished.then(() => JSON.stringify(window.lines))))).toEqual(
    lines,
  )
})

test('100 channels share one WebSocket, and miss nothing while the page is offline', async ({
  page,
  context,
  start,
}) => {
  const redis = await start.redis()
  const gateway = await start.gateway({ redis: redis.url })
  const relay = await start.relay(gateway.port)
  const api = httpApi(gateway.url)
  const channels = Array.from({ length: 100 }, (_, index) => `room:${index}`)
  const rounds = (numbers) =>
    numbers.flatMap((n) => channels.map((channel) => ({ channel, data: [channel, n] })))

  // Playwright does not report Firefox's sockets, so the page lists them.
  await page.addInitScript(() => {
    window.sockets = []
    window.WebSocket = class extends WebSocket {
      constructor(...args) {
        super(...args)
        window.sockets.push(this)
      }
    }
  })
  const socketsOpen = () => page.evaluate(() => sockets.map((socket) => socket.readyState === socket.OPEN))
  await page.goto((await start.pages()).url)
  await page.evaluate(
    async ({ url, channels }) => {
      window.client = tidewire.createClient({ url })
      window.received = channels.map(() => [])
      const subscriptions = channels.map((channel) => client.subscribe(channel))
      window.finished = Promise.all(
        subscriptions.map(async (subscription, index) => {
          for await (const { data } of subscription) received[index].push(data)
        }),
      )
      await Promise.all(subscriptions.map(({ ready }) => ready))
    },
    { url: relay.url, channels },
  )
  const count = () => page.evaluate(() => received.flat().length)

  await api.publish(rounds([1, 2]))
  await expect.poll(count).toBe(200)
  expect(await socketsOpen()).toEqual([true])

  // A browser's offline mode tells the page, but need not close a socket that is open. The relay does.
  await context.setOffline(true)
  relay.cut()
  await expect.poll(() => page.evaluate(() => client.state)).toBe('reconnecting')
  await api.publish(rounds([3, 4, 5]))
  expect(await count()).toBe(200)

  relay.restore()
  await context.setOffline(false)
  await api.publish(rounds([6]))
  await expect.poll(count).toBe(600)
  await expect.poll(async () => (await socketsOpen()).filter(Boolean)).toHaveLength(1)

  await Promise.all(channels.map(api.end))
  expect(await page.evaluate(() => finished.then(() => received))).toEqual(
    channels.map((channel) => [1, 2, 3, 4, 5, 6].map((n) => [channel, n])),
  )
})
