import { readFileSync } from 'node:fs'
import { nodeResolve } from '@rollup/plugin-node-resolve'
import { rollup } from 'rollup'
import { repositoryPath } from '../support/process.js'
import { expect, test } from '../support/test.js'

let app

test.beforeAll(async () => {
  const bundle = await rollup({
    input: repositoryPath('e2e/testing/browser-app.js'),
    plugins: [nodeResolve({ browser: true })],
    onwarn() {},
  })
  const { output } = await bundle.generate({ format: 'es', inlineDynamicImports: true })
  app = output[0].code
})

for (const transport of ['websocket', 'poll']) {
  test(`the test gateway serves a page with setupWorker, over ${transport}`, async ({ page, start }) => {
    const worker = readFileSync(repositoryPath('node_modules/msw/lib/mockServiceWorker.js'))
    const pages = await start.pages({ '/app.js': app, '/mockServiceWorker.js': worker })
    await page.goto(pages.url)
    const result = await page.evaluate(async (name) => (await import('/app.js')).run(name), transport)
    expect(result).toEqual({ seen: ['from the app', { missed: 2 }, 'kept'], published: ['from the app'] })
  })
}
