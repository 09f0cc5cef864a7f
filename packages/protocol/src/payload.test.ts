import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { toPayload } from './payload.js'

test.each([
  [null, 'null'],
  [false, 'false'],
  [0, '0'],
  ['', '""'],
  [{ a: [1] }, '{"a":[1]}'],
])('%j is JSON text', (data, text) => {
  expect(toPayload(data)).toBe(text)
})

test('bytes are copied, and only those in view', () => {
  const buffer = Buffer.from([1, 2, 3, 4])
  const payload = toPayload(buffer.subarray(1, 3))
  buffer.fill(0)
  expect(payload).toStrictEqual(new Uint8Array([2, 3]))
})

test.each([
  ['an ArrayBuffer', new Uint8Array([7]).buffer],
  ['a Uint8Array of another realm', runInNewContext('new Uint8Array([7])')],
  ['an ArrayBuffer of another realm', runInNewContext('new Uint8Array([7]).buffer')],
])('%s is bytes', (_, data) => {
  expect(toPayload(data)).toStrictEqual(new Uint8Array([7]))
})

const loop = {}
loop.self = loop

test.each([
  ['undefined', undefined],
  ['BigInt', 1n],
  ['BigInt', { id: 1n }],
  ['function', () => {}],
  ['NaN', NaN],
  ['circular', loop],
])('%s is refused by name', (name, data) => {
  expect(() => toPayload(data)).toThrow(
    expect.objectContaining({ code: 'invalid_request', message: expect.stringContaining(name) }),
  )
})
