import { expect, test } from '../support/test.js'

const DEMO = 'examples/demo/server.js'

test('the demo shows what was published while its link was cut, in order and as text', async ({
  page,
  start,
}) => {
  const demo = start.node(DEMO, [], { env: { TIDEWIRE_PORT: '0' } })
  const [, url, route, type] = await demo.printed(/(http:\S+)\s[^]*curl (\S+) -H "Content-Type: (\S+)" -d /)
  await page.goto(url)
  const state = page.getByRole('status')
  await expect(state).toHaveText('connected')
  await expect(page.getByText('Tick 1', { exact: true })).toBeVisible()

  await page.getByRole('button', { name: 'Cut the link' }).click()
  await expect(state).toHaveText('reconnecting')
  const markup = '<b>Hello</b>'
  const response = await fetch(route, { method: 'POST', headers: { 'content-type': type }, body: markup })
  expect(response.status).toBe(200)

  await expect(page.getByRole('listitem').filter({ hasText: markup })).toContainText('sent while offline')
  await expect(state).toHaveText('connected')
  await expect(page.getByText('Tick 4', { exact: true })).toBeVisible()
  const ticks = await page.getByText(/^Tick \d+$/).allTextContents()
  expect(ticks).toEqual(ticks.map((_, index) => `Tick ${ticks.length - index}`))
})

test('the demo says what to do when its port is taken', async ({ start }) => {
  const { port } = await start.gateway()
  const { status, stderr } = await start.node(DEMO, [], { env: { TIDEWIRE_PORT: `${port}` } }).exited
  expect(status).toBe(1)
  expect(stderr).toMatch(new RegExp(`^error: Port ${port} is in use.*TIDEWIRE_PORT.*\n$`))
})
