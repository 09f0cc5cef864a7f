import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { repositoryPath } from '../support/process.js'
import { expect, test } from '../support/test.js'

const ROUND_TRIP = `async function roundTrip({ createGateway }, { createClient }, { TidewireError }) {
  const gateway = await createGateway()
  const client = createClient({ url: (await gateway.listen({ port: 0 })).url })
  const subscription = client.subscribe('a', { from: 'earliest' })
  await client.publish('a', 'hello')
  const { value } = await subscription.next()
  console.log(value.data, await client.publish('*', 1).catch((error) => error instanceof TidewireError))
  await client.close()
  await gateway.close()
}`

// Node 20 could not require() an ES module until 20.19.
const likeEarlyNode = process.features.require_module ? ['--no-experimental-require-module'] : []

for (const [type, load] of [
  ['module', 'await import'],
  ['commonjs', 'require'],
]) {
  test(`the built packages carry a message when loaded as ${type}`, async () => {
    const modules = ['gateway', 'client', 'protocol'].map((name) => `${load}('tidewire/${name}')`)
    const args = [...likeEarlyNode, `--input-type=${type}`, '-e', `(${ROUND_TRIP})(${modules.join()})`]
    const env = { ...process.env, FORCE_COLOR: '0' }
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: repositoryPath(''), env })
    expect(stdout).toBe('hello true\n')
  })
}
