// What a user does with an installed package. `name` is the specifier that they import it by.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort } from '../support/ports.js'
import { expect } from '../support/test.js'
import { env, install, pinned, run, tool, write } from './project.js'
import { typeErrors } from './types.js'

/** Runs `body`, with each module bound to its key, through `import` and through `require`. */
async function expectPrinted(project, modules, body, expected) {
  const script = (load) =>
    `${Object.entries(modules).map(load).join('\n')}\nasync function main() { ${body} }\nmain().then(console.log)`
  write(project, {
    'main.mjs': script(([key, name]) => `import * as ${key} from '${name}'`),
    'main.cjs': script(([key, name]) => `const ${key} = require('${name}')`),
  })
  // Node before 20.19 cannot require() an ES module, so this one may not either. msw itself needs to.
  const needsMsw = 'testing' in modules
  const flags = ['--no-experimental-require-module'].filter(
    (flag) => !needsMsw && process.allowedNodeEnvironmentFlags.has(flag),
  )
  for (const file of ['main.mjs', 'main.cjs']) {
    expect(await run(project, process.execPath, ...flags, file), file).toBe(`${expected}\n`)
  }
}

function expectTypes(project, source, options) {
  write(project, { 'types.mts': source, 'types.cts': source })
  const errors = (files, module, moduleResolution) =>
    typeErrors(
      project,
      files.map((file) => join(project, file)),
      { module, moduleResolution, ...options },
    )
  expect(errors(['types.mts', 'types.cts'], 'nodenext', 'nodenext')).toBe('')
  expect(errors(['types.mts'], 'esnext', 'bundler')).toBe('')
}

export async function checkProtocol(project, name) {
  await expectPrinted(
    project,
    { protocol: name },
    'return protocol.TidewireError.prototype instanceof Error',
    true,
  )
  expectTypes(
    project,
    `import type { TidewireError } from '${name}'
     export const retryable = (error: TidewireError): boolean => error.retryable
     // @ts-expect-error
     export const code = (error: TidewireError): number => error.code`,
  )
}

export async function checkClient(project, name, { start, page }) {
  const { url } = await start.gateway()
  const roundTrip = `
    const client = sdk.createClient({ url: '${url}' })
    const orders = client.subscribe('orders')
    await orders.ready
    await client.publish('orders', 'hello')
    const { value } = await orders.next()
    await client.close()`
  // The optional peers are not installed yet.
  await expectPrinted(
    project,
    { sdk: name, worker: `${name}/worker` },
    `${roundTrip}; return value.data + ' ' + typeof worker.consume`,
    'hello function',
  )

  write(project, {
    'index.html': '<body><script type="module" src="./page.js"></script></body>',
    'page.js': `import * as sdk from '${name}'\n${roundTrip}\ndocument.body.textContent = value.data`,
  })
  await run(project, tool('vite'), 'build')
  const built = (path) => readFileSync(join(project, 'dist', path), 'utf8')
  const [, script] = /src="(.+?)"/.exec(built('index.html'))
  await page.goto((await start.pages({ '/': built('index.html'), [script]: built(script) })).url)
  await expect(page.locator('body')).toHaveText('hello')

  await install(project, ...['react', '@types/react', 'msw'].map(pinned))
  await expectPrinted(
    project,
    { react: `${name}/react`, testing: `${name}/testing` },
    `return typeof react.useSubscription + ' ' + Array.isArray(testing.createTestGateway({ url: '${url}' }).handlers)`,
    'function true',
  )
  expectTypes(
    project,
    `import { createClient } from '${name}'
     import { useSubscription } from '${name}/react'
     import { createTestGateway } from '${name}/testing'
     import { consume } from '${name}/worker'
     const client = createClient({ url: '${url}' })
     consume<number>(client, 'jobs', { group: 'sums' }, async ({ data }) => void data.toFixed())
     createTestGateway({ url: '${url}' }).drop()
     useSubscription<number>('jobs').data?.toFixed()
     // @ts-expect-error
     client.subscribe(7)`,
  )
}

export async function checkGateway(project, name, { start, page }) {
  const redis = await start.redis()
  await expectPrinted(
    project,
    { server: name },
    `const gateway = await server.createGateway({ redis: '${redis.url}' })
     await gateway.publish('orders', 'stored')
     const { messages } = await gateway.history('orders')
     await gateway.close()
     return messages.at(-1).data`,
    'stored',
  )
  expectTypes(
    project,
    `import { createGateway } from '${name}'
     export const port: Promise<number> = createGateway({}).then(async (gateway) => (await gateway.listen({ port: 0 })).port)
     // @ts-expect-error
     void createGateway({ redis: 7 })`,
    { types: ['node'] },
  )

  const port = await freePort()
  const args = ['--no-install', 'tidewire', 'serve', '--port', `${port}`, '--redis', redis.url]
  // In a process group of its own, because npx does not pass on a kill.
  const serve = spawn('npx', args, {
    cwd: project,
    env,
    detached: true,
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  const exited = once(serve, 'exit')
  try {
    await expect(async () => {
      const stored = await (
        await fetch(`http://127.0.0.1:${port}/v1/channels/orders/messages?from=earliest`)
      ).json()
      expect(stored.messages.map(({ data }) => data)).toEqual(['stored', 'stored'])
    }).toPass({ intervals: [200], timeout: 30_000 })
    await page.goto(`http://127.0.0.1:${port}/console#/channels`)
    await expect(page.getByRole('link', { name: 'orders' })).toBeVisible()
  } finally {
    if (serve.exitCode === null) process.kill(-Number(serve.pid), 'SIGKILL')
    await exited
  }
}
