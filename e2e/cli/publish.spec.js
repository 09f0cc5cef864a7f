import { httpApi } from '../support/http.js'
import { freePort } from '../support/ports.js'
import { runCli } from '../support/process.js'
import { expect, test } from '../support/test.js'
import { expectFailure } from './output.js'

async function setUp(start, config) {
  const { url, port } = await start.gateway({ config })
  const publish = (args, input) => runCli(['publish', ...args], { input, env: { TIDEWIRE_URL: url } })
  return { url, port, publish, api: httpApi(url) }
}

test('publishes an argument as JSON or as text, and prints its cursor', async ({ start }) => {
  const { publish, api } = await setUp(start)
  const { stdout } = await publish(['a', '{"n": 1}'])
  await publish(['a', '--text', '{"n": 1}'])
  await publish(['a', '-5'])
  expectFailure(await publish(['a', 'hello']), /not JSON: "hello".*--text/)

  expect(await api.stored('a')).toEqual([{ n: 1 }, '{"n": 1}', -5])
  const [{ cursor }] = JSON.parse(await api.pageText('a')).messages
  expect(JSON.parse(stdout)).toEqual({ cursor, duplicate: false })
})

test('keeps every digit of a 64-bit integer', async ({ start }) => {
  const { publish, api } = await setUp(start)
  await publish(['a', '9007199254740993'])
  await publish(['a'], '{"id":18446744073709551615}\n')
  expect(await api.pageText('a')).toMatch(/9007199254740993.*\{"id":18446744073709551615\}/)
})

test('a byte-order mark, CRLF and blank lines change nothing', async ({ start }) => {
  const { publish, api } = await setUp(start)
  const { stdout } = await publish(['a'], '\uFEFF{"é":1}\r\n\r\n  \r\nnull\r\n""\r\n0')
  expect(JSON.parse(stdout).published).toBe(4)
  expect(await api.stored('a')).toEqual([{ é: 1 }, null, '', 0])
})

test('with --text, every line is a message, a blank one too', async ({ start }) => {
  const { publish, api } = await setUp(start)
  await publish(['a', '--text'], '\uFEFFone\r\n\r\n  "two" \\\n\n')
  expect(await api.stored('a')).toEqual(['one', '', '  "two" \\', ''])
})

test('publishes a line before the input ends', async ({ start }) => {
  const { url, api } = await setUp(start)
  start.cli(['publish', 'a', '--url', url]).child.stdin.write('1\n2')
  await expect.poll(() => api.stored('a')).toEqual([1])
})

for (const [fault, line, message] of [
  ['is not JSON', '{oops', /Line 4 is not JSON: "\{oops"/],
  ['holds two values', '1},{"channel":"b","data":2', /Line 4 is not JSON/],
  ['is not UTF-8', Buffer.from('"é"', 'latin1'), /Line 4 is not UTF-8/],
  ['is too large', JSON.stringify('x'.repeat(3000)), /Line 4 failed: .*2000/],
  ['is nested too deeply', '['.repeat(200) + ']'.repeat(200), /Line 4 failed: .*128/],
]) {
  test(`stops at a line that ${fault}, and says how many were stored`, async ({ start }) => {
    const { publish, api } = await setUp(start, { limits: { maxMessageBytes: 2000 } })
    const result = await publish(
      ['a'],
      Buffer.concat(['1\n\n2\n', line, '\n3\n'].map((part) => Buffer.from(part))),
    )
    expectFailure(result, message)
    expect(result.stderr).toContain('2 messages were stored')
    expect(await api.stored('a')).toEqual([1, 2])
  })
}

test('stores each line once when a reply is lost', async ({ start }) => {
  const { port, api } = await setUp(start)
  const relay = await start.relay(port)
  relay.dropReplies()
  const publishing = runCli(['publish', 'a', '--url', relay.url], { input: '1\n2\n3\n' })
  await expect.poll(() => api.stored('a')).toEqual([1, 2, 3])
  relay.drop()
  relay.restore()

  expect(JSON.parse((await publishing).stdout).published).toBe(3)
  expect(await api.stored('a')).toEqual([1, 2, 3])
})

for (const args of [
  ['publish', 'a', '1'],
  ['tail', 'a'],
]) {
  test(`${args[0]} says in one line that there is no gateway at its address`, async ({ start }) => {
    const run = (url) => runCli([...args, '--url', url])
    expectFailure(await run(`http://127.0.0.1:${await freePort()}`), /Cannot reach.*ECONNREFUSED.*--url/)
    expectFailure(await run((await start.pages()).url), /HTTP 404, but not as a Tidewire gateway/)
    expectFailure(await run('localhost:8080'), /must look like http:/)
  })
}
