import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compareIds, decodeCursor, encodeCursor, originOf, samePosition } from './cursor.js'
import { LIMITS } from './limits.js'

const SEEDED = { seed: 1, numRuns: 300 }
const digits = (width) =>
  fc.oneof(
    fc.nat(40),
    fc.maxSafeNat().map((n) => n % 36 ** width),
  )
const positions = fc.record({
  epoch: fc.stringMatching(/^[0-9a-z]{10}$/),
  ms: digits(9),
  seq: digits(7),
  count: digits(10),
  tag: fc.stringMatching(/^[0-9a-z]{8}$/),
})
const position = { epoch: 'abcdefghij', ms: 1_700_000_000_000, seq: 37, count: 1296, tag: 'tag45678' }
// Apps keep cursors, so this text must decode for ever.
const STORED = '10dz4kbwabcdefghij0loyw3v2800000110000000100tag45678'

test('the stored format stays as it is', () => {
  expect(encodeCursor('orders', position)).toBe(STORED)
  expect(decodeCursor('orders', STORED)).toEqual(position)
})

test('a cursor is short and URL-safe, and gives its position back', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme' }), positions, (channel, point) => {
      const cursor = encodeCursor(channel, point)
      expect(encodeURIComponent(cursor)).toBe(cursor)
      expect(cursor.length).toBeLessThanOrEqual(LIMITS.cursorLength)
      expect(decodeCursor(channel, cursor)).toEqual(point)
    }),
    SEEDED,
  )
})

test('within a history, cursors sort as their entries do, after the origin', () => {
  fc.assert(
    fc.property(positions, positions, (a, other) => {
      const b = { ...other, epoch: a.epoch }
      fc.pre(compareIds(a, b) !== 0)
      expect(encodeCursor('c', a) < encodeCursor('c', b)).toBe(compareIds(a, b) < 0)
      expect(encodeCursor('c', originOf(a.epoch)) <= encodeCursor('c', a)).toBe(true)
    }),
    SEEDED,
  )
})

test.each(Object.keys(position))('positions that differ only in %s are not the same', (field) => {
  expect(samePosition(position, { ...position })).toBe(true)
  expect(samePosition(position, { ...position, [field]: position[field] + 1 })).toBe(false)
})

test('a cut, padded or made-up cursor is malformed', () => {
  const cuts = Array.from(STORED, (_, length) => STORED.slice(0, length))
  for (const cursor of [...cuts, '0', 'undefined', `${STORED}0`, `${STORED}\n`, `2${STORED.slice(1)}`]) {
    expect(() => decodeCursor('orders', cursor)).toThrow('is malformed')
  }
  fc.assert(
    fc.property(fc.string(), (text) => {
      expect(() => decodeCursor('orders', text)).toThrow(expect.objectContaining({ code: 'invalid_cursor' }))
    }),
    SEEDED,
  )
})

test("another channel's cursor is refused as such", () => {
  expect(() => decodeCursor('Orders', STORED)).toThrow('belongs to another channel')
})
