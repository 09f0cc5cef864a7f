import { replyTo } from '../../examples/tokens/model.js'
import { expect, test } from '../support/test.js'

test('an answer survives a reload in the middle, and finishes when its channel ends', async ({
  start,
  page,
}) => {
  const server = start.node('examples/tokens/server.js', ['--port', '0'])
  const [, url] = await server.printed(/stream is at (\S+)\n/)
  const question = 'Is <b>this</b> text?'
  await page.goto(url)
  await page.getByLabel('Question').fill(question)
  await page.getByRole('button', { name: 'Ask' }).click()
  await page.waitForFunction(() => document.querySelector('#answer').textContent.includes('You asked'))

  // The server is held still, so that the answer is unfinished at the reload however slow the machine is.
  server.child.kill('SIGSTOP')
  await expect(page.getByRole('status')).toHaveText('Answering')
  await Promise.all([page.waitForRequest(`${url}/`).then(() => server.child.kill('SIGCONT')), page.reload()])

  await expect(page.getByRole('status')).toHaveText('Finished')
  await expect(page.locator('h2')).toHaveText(question)
  expect(await page.locator('#answer').textContent()).toBe(replyTo(question))
  await page.screenshot({ path: test.info().outputPath('tokens.png') })

  await page.goto(`${url}/#unknown`)
  await expect(page.getByRole('alert')).toHaveText('That answer is no longer kept. Ask again.')
})
