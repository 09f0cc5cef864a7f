import { readFileSync } from 'node:fs'
import { httpApi } from '../support/http.js'
import { freePort } from '../support/ports.js'
import { repositoryPath, runCli } from '../support/process.js'
import { expect, test } from '../support/test.js'
import { expectFailure, jsonLines } from './output.js'

const addressOf = async (serve) => (await serve.printed(/listening on (http:[^"]+)"/))[1]

test('--help lists the commands, and --version is the package version', async () => {
  const { version } = JSON.parse(readFileSync(repositoryPath('package.json'), 'utf8'))
  expect(await runCli(['--version'])).toEqual({ status: 0, stdout: `${version}\n`, stderr: '' })
  expect((await runCli(['--help'])).stdout).toMatch(/serve [^]*publish [^]*tail [^]*token /)
})

for (const signal of ['SIGTERM', 'SIGINT']) {
  test(`serve logs JSON, and exits cleanly on ${signal} with a subscriber connected`, async ({ start }) => {
    const serve = start.cli(['serve', '--port', '0'])
    const url = await addressOf(serve)
    await httpApi(url).publish([{ channel: 'a', data: 1 }])
    await start.cli(['tail', 'a', '--last', '1', '--url', url]).printed(/"data":1/)

    const { status, stdout, stderr } = await serve.kill(signal)
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
    expect(jsonLines(stdout)).toContainEqual(expect.objectContaining({ signal }))
  })
}

test('a flag beats its variable, which beats the file', async ({ start }) => {
  const [inFile, inVariable, inFlag] = [await freePort(), await freePort(), await freePort()]
  const args = ['serve', '--config', start.file(JSON.stringify({ port: inFile }))]
  const portOf = async (...command) => Number(new URL(await addressOf(start.cli(...command))).port)
  const env = { TIDEWIRE_PORT: `${inVariable}` }

  expect(await portOf(args, { env: { TIDEWIRE_PORT: '' } })).toBe(inFile)
  expect(await portOf(args, { env })).toBe(inVariable)
  expect(await portOf([...args, '--port', `${inFlag}`], { env })).toBe(inFlag)
})

test('a variable replaces one auth setting of the file, and leaves the others', async ({ start }) => {
  const auth = { apiKey: 'file'.repeat(8), jwtSecret: 'secret'.repeat(8) }
  const apiKey = 'variable'.repeat(4)
  const { url } = await start.gateway({ config: { auth }, env: { TIDEWIRE_API_KEY: apiKey } })
  const env = { TIDEWIRE_JWT_SECRET: auth.jwtSecret }
  const jwt = (await runCli(['token', '--sub', '1', '--subscribe', 'a'], { env })).stdout.trim()

  await expect(httpApi(url, auth.apiKey).stored('a')).rejects.toThrow('401')
  expect(await httpApi(url, apiKey).stored('a')).toEqual([])
  expect(await httpApi(url, jwt).stored('a')).toEqual([])
})

test('a config file may have a byte-order mark and CRLF', async ({ start }) => {
  const config = start.file('\uFEFF{\r\n  "limits": { "maxMessageBytes": 2000 }\r\n}\r\n\r\n')
  const url = await addressOf(start.cli(['serve', '--port', '0'], { env: { TIDEWIRE_CONFIG: config } }))
  await expect(httpApi(url).publish([{ channel: 'a', data: 'x'.repeat(3000) }])).rejects.toThrow('2000')
})

test('a taken port is one line', async ({ start }) => {
  const { port } = await start.gateway()
  expectFailure(await runCli(['serve', '--port', `${port}`]), new RegExp(`Port ${port} .*in use.*--port`))
})

test('a wrong Redis password is one line, without the password', async ({ start }) => {
  const { port } = await start.redis({ password: 'right' })
  const result = await runCli(['serve', '--port', '0', '--redis', `redis://:hunter2@127.0.0.1:${port}`])
  expectFailure(result, /password/i)
  expect(result.stderr).not.toContain('hunter2')
  expect(result.stdout).toBe('')
})

for (const [fault, content, message] of [
  ['a mistyped key', '{ "chanels": [] }', /chanels/],
  ['a mistyped nested key', '{ "channels": [{ "pattern": "*", "maxMesages": 5 }] }', /maxMesages/],
  ['a section of the wrong type', '{ "auth": "yes" }', /auth/],
  ['a trailing comma', '{\n  "port": 0,\n}', /not JSON at line 3/],
  ['nothing in it', '\r\n', /is empty/],
  ['an array', '[]', /must hold a JSON object/],
  ['UTF-16', Buffer.from('\uFEFF{}', 'utf16le'), /saved as UTF-8/],
]) {
  test(`a config file with ${fault} is one line`, async ({ start }) => {
    expectFailure(await runCli(['serve', '--port', '0', '--config', start.file(content)]), message)
  })
}

test('a broken config file is not quoted, as it may hold secrets', async ({ start }) => {
  const result = await runCli(['serve', '--config', start.file('{ "auth": { "apiKey": hunter2 } }')])
  expectFailure(result, /not JSON/)
  expect(result.stderr).not.toContain('hunter2')
})

for (const [args, message] of [
  [['--port', 'eighty'], /--port must be a whole number.*"eighty"/],
  [['--config', 'missing.json'], /Cannot read the config file missing\.json/],
  [['--log-level', 'loud'], /one of debug.*"loud"/],
  [['--port', '0', '--host', '0.0.0.0'], /loopback/],
]) {
  test(`serve ${args.join(' ')} is one line`, async () => {
    expectFailure(await runCli(['serve', ...args]), message)
  })
}
