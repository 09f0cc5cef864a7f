import fc from 'fast-check'
import { expect, test } from 'vitest'
import { assertChannel, matchesPattern } from './channel.js'

test.each(['a', 'user:1:inbox', ' a/b?{c} ', '...', '🌊', 'x'.repeat(255), '€'.repeat(85)])(
  '%j is a name',
  (name) => {
    expect(() => assertChannel(name)).not.toThrow()
  },
)

test.each([
  ['', 'empty'],
  ['.', 'empty'],
  ['..', 'empty'],
  ['a*', '"*"'],
  ['a\n', 'control'],
  ['a\u0085', 'control'],
  ['\ud83c', 'surrogates'],
  ['x'.repeat(256), '255'],
  ['€'.repeat(86), '255'],
  [undefined, 'must be a string, but got undefined'],
])('%j is refused, with the reason', (name, reason) => {
  expect(() => assertChannel(name)).toThrow(
    expect.objectContaining({ code: 'invalid_channel', message: expect.stringContaining(reason) }),
  )
})

test('a pattern covers what the equivalent regular expression does', () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 })
  fc.assert(
    fc.property(text('a', 'b', '*'), text('a', 'b'), (pattern, channel) => {
      expect(matchesPattern(pattern, channel)).toBe(
        new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(channel),
      )
    }),
    { seed: 1, numRuns: 2000 },
  )
})

test('only "*" is special in a pattern', () => {
  expect(matchesPattern('a.?', 'abc')).toBe(false)
  expect(matchesPattern('user:1:*', 'user:10:inbox')).toBe(false)
  expect(matchesPattern('[a]*', '[a]/b:c')).toBe(true)
})
