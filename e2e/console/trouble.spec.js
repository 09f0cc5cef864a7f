import { expect, test } from '../support/test.js'
import { call, cell, channelPath, groupPath, rowsOf } from './console.js'

const GROUP = groupPath('jobs', 'billing')

test('a group whose workers have died turns red within ten seconds of having work', async ({ start, page }) => {
  const { url } = await start.gateway({ redis: (await start.redis()).url })
  await call(url, groupPath('calm', 'audit'), {}, { method: 'PUT' })
  const death = new AbortController()
  const waiting = fetch(`${url}/v1${GROUP}/pull`, {
    method: 'POST',
    body: JSON.stringify({ consumer: 'worker', wait: 60 }),
    signal: death.signal,
  })
  const groups = rowsOf(page, 'Groups')
  await page.goto(`${url}/console`)
  await expect(cell(groups, 'Status')).toHaveText(['No consumers', 'Healthy'])

  death.abort()
  await expect(waiting).rejects.toThrow('aborted')
  // So that the gateway has seen the connection close, and leases nothing to it.
  await page.reload()
  await expect(groups).toHaveCount(2)
  await call(url, `${channelPath('jobs')}/messages`, 1)
  const red = groups.and(page.locator('.alarming'))
  await expect(cell(red, 'Status')).toHaveText(['No consumers'], { timeout: 10_000 })
  await expect(cell(groups, 'Group')).toHaveText(['billing', 'audit'])
  await page.getByRole('link', { name: 'billing' }).click()
  await expect(cell(rowsOf(page, 'Consumers'), 'Status')).toHaveText(['Silent'])
})
