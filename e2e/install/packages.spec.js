import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, test } from '../support/test.js'
import { checkClient, checkGateway, checkProtocol } from './checks.js'
import { gitUrl, install, pack, run, tool, write } from './project.js'

const CHECKS = { protocol: checkProtocol, client: checkClient, gateway: checkGateway }

// Outside the repository, so that its node_modules cannot make up for a missing dependency.
let scratch
let tarballs

test.describe.configure({ timeout: 300_000 })
test.beforeAll(async () => {
  scratch = mkdtempSync(join(tmpdir(), 'tidewire-install-'))
  tarballs = await pack(join(scratch, 'packed'))
})
test.afterAll(() => rmSync(scratch, { recursive: true, force: true }))

async function projectWith(name, spec) {
  const project = write(join(scratch, name), { 'package.json': '{ "private": true, "type": "module" }' })
  await install(project, spec)
  return project
}

for (const name of ['tidewire', ...Object.keys(CHECKS).map((part) => `@tidewire/${part}`)]) {
  test(`${name} has a readme and a licence, and passes publint and attw`, async () => {
    const files = (await run(scratch, 'tar', '-tzf', tarballs[name])).split('\n')
    expect(files).toEqual(expect.arrayContaining(['package/README.md', 'package/LICENSE']))
    // The root ships the gateway's manifest, from which the command reads its version. publint warns of that.
    await run(scratch, tool('publint'), 'run', tarballs[name], ...(name === 'tidewire' ? [] : ['--strict']))
    // The minified file is for a script tag, which has neither types nor require().
    const untyped = ['--exclude-entrypoints', 'tidewire.min.js', 'client/tidewire.min.js']
    await run(scratch, tool('attw'), tarballs[name], '--no-definitely-typed', '--format', 'ascii', ...untyped)
  })
}

for (const [part, check] of Object.entries(CHECKS)) {
  test(`@tidewire/${part} works alone in an empty project`, async ({ start, page }) => {
    const name = `@tidewire/${part}`
    await check(await projectWith(part, tarballs[name]), name, { start, page })
  })
}

test('the repository installs from a git URL, and every part works', async ({ start, page }) => {
  const project = await projectWith('git', await gitUrl(join(scratch, 'repository')))
  for (const [part, check] of Object.entries(CHECKS))
    await check(project, `tidewire/${part}`, { start, page })
})
