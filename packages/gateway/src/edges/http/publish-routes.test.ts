import { expect, test } from 'vitest'
import { messagesOf, start } from '../edges.support.js'

const A = messagesOf('a')
const TEXT = { 'content-type': 'Text/Plain; charset=utf-8' }
const BYTES = { 'content-type': 'application/octet-stream' }
const fates = ({ results }) =>
  results.map(({ error, duplicate }) => error?.code ?? (duplicate ? 'duplicate' : 'stored'))

test.each(['null', 'false', '0', '""', '9007199254740993', '{"data": [1.0, "🌊"]}'])(
  '%s comes back as it was sent, alone or in a batch, with or without a byte-order mark',
  async (json) => {
    const { post, get } = await start()
    for (const mark of ['', '\ufeff']) {
      await post(A, `${mark}${json}\r\n`)
      await post('/v1/publish', `${mark}{"messages": [{"data": ${json} , "channel": "a"}]}\r\n`)
    }
    expect((await get(A)).text.split(`"data":${json},"timestamp"`)).toHaveLength(5)
  },
)

test('text stays text, and bytes stay bytes', async () => {
  const { post, get, batch, stored } = await start()
  for (const text of ['', '\ufeff 1\n']) await post(A, text, TEXT)
  for (const bytes of [[], [255, 254]]) await post(A, Buffer.from(bytes), BYTES)
  await batch(['//4=', '__4', '//\n4='].map((data) => ({ channel: 'a', data, encoding: 'base64' })))
  expect(await stored('a')).toEqual(['', ' 1\n', new Uint8Array(), ...Array(4).fill(Uint8Array.of(255, 254))])
  expect((await get(A)).messages[3]).toMatchObject({ data: '//4=', encoding: 'base64' })
})

test.each(['a/b', 'a/messages', ' ?#&+;', '%', '%2F', '%25', '...', '{"\\}', '__proto__', '€'.repeat(85)])(
  'the channel %j is taken as given',
  async (channel) => {
    const { post, get, stored } = await start()
    const { cursor } = await post(messagesOf(channel), '1')
    expect(await stored(channel)).toEqual([1])
    expect((await get(messagesOf(channel))).messages).toMatchObject([{ channel, cursor }])
  },
)

test.each([
  [A, '{', {}, 400, 'invalid_request', 'not JSON'],
  [A, '', {}, 400, 'invalid_request', 'not JSON'],
  [A, '1,"sender":"x"', {}, 400, 'invalid_request', 'not JSON'],
  [A, Buffer.of(255), TEXT, 400, 'invalid_request', 'UTF-8'],
  [
    A,
    '1',
    { 'content-type': 'application/x-www-form-urlencoded' },
    400,
    'invalid_request',
    'Set Content-Type',
  ],
  [A, '1', { 'idempotency-key': 'k'.repeat(256) }, 400, 'invalid_request', 'Idempotency-Key'],
  [A, '1'.repeat(101), {}, 413, 'too_large', '101 bytes.* 100 '],
  [A, '1'.repeat(1001), {}, 413, 'too_large', '1001 bytes.* 1000 '],
  [A, '[[[1]]]', {}, 413, 'too_large', '2 levels'],
  [messagesOf('a*'), '1', {}, 400, 'invalid_channel', 'cannot contain'],
  [messagesOf(''), '1', {}, 400, 'invalid_channel', 'empty'],
  [messagesOf('x'.repeat(256)), '1', {}, 400, 'invalid_channel', '255'],
  ['/v1/channels/%ff/messages', '1', {}, 400, 'invalid_request', 'URL-encoded'],
  ['/v1/nothing', '1', {}, 404, 'not_found', 'POST "/v1/nothing"'],
  ['/v1/publish', '[]', {}, 400, 'invalid_request', 'expected object'],
  ['/v1/publish', '{"messages":[{"channel":"a"}]}', {}, 400, 'invalid_request', 'data: is missing'],
  [
    '/v1/publish',
    '{"messages":[{"channel":"a","data":1,"sender":"x"}]}',
    {},
    400,
    'invalid_request',
    'sender',
  ],
  [
    '/v1/publish',
    `{"messages":[${Array(3).fill('{"channel":"a","data":1}').join()}]}`,
    {},
    413,
    'too_large',
    '2 messages',
  ],
])(
  'refusal %#, at %s, names its cause and stores nothing',
  async (path, body, headers, status, code, cause) => {
    const limits = { maxMessageBytes: 100, maxRequestBytes: 1000, maxJsonDepth: 2, maxBatchMessages: 2 }
    const { post, stored } = await start({ limits })
    const error = { code, message: expect.stringMatching(cause), retryable: false }
    expect(await post(path, body, headers)).toMatchObject({ status, error })
    expect(await stored('a')).toEqual([])
  },
)

test('a key stores once per channel, by either route', async () => {
  const { post, batch, stored } = await start()
  const { cursor } = await post(A, '1', { 'idempotency-key': 'k' })
  expect(await post(A, '2', { 'idempotency-key': 'k' })).toMatchObject({ cursor, duplicate: true })
  const reply = await batch(['a', 'b', 'b'].map((channel) => ({ channel, data: 3, idempotencyKey: 'k' })))
  expect(fates(reply)).toEqual(['duplicate', 'stored', 'duplicate'])
  expect([await stored('a'), await stored('b')]).toEqual([[1], [3]])
})

test("a batch's key covers all of it", async () => {
  const { batch, stored } = await start()
  const send = () =>
    batch(
      [1, 2].map((data) => ({ channel: 'a', data })),
      { 'idempotency-key': 'k' },
    )
  const { results } = await send()
  expect((await send()).results).toEqual(results.map(({ cursor }) => ({ cursor, duplicate: true })))
  expect(await stored('a')).toEqual([1, 2])
})

test('an error in a batch fails the later messages of its channel, and no others', async () => {
  const { batch, stored } = await start()
  const reply = await batch([
    { channel: 'a', data: 1 },
    { channel: 'a', data: '!', encoding: 'base64' },
    { channel: '*', data: 3 },
    { channel: 'b', data: 4 },
    { channel: 'a', data: 5 },
  ])
  expect(fates(reply)).toEqual(['stored', 'invalid_request', 'invalid_channel', 'stored', 'invalid_request'])
  expect(reply.results[4].error.outcome).toBe('not-stored')
  expect([await stored('a'), await stored('b')]).toEqual([[1], [4]])
})

test('an end can be repeated, and nothing follows it', async () => {
  const { call, post } = await start()
  const { cursor } = await call('POST', '/v1/channels/a/end')
  expect(await post('/v1/channels/a/end')).toMatchObject({ status: 200, cursor })
  expect(await post(A, '1')).toMatchObject({ status: 409, error: { code: 'channel_ended' } })
})
