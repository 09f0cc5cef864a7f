import { expect, test } from 'vitest'
import { noteReply, pauseAfter, takeReceived } from './pace.js'

test.each([
  [5000, 1000],
  [1_000_000, 5000],
  [100_000_000, 30_000],
])('after %d bytes, a view that refreshes every second waits %d ms', (bytes, ms) => {
  expect(pauseAfter(bytes, 1000)).toBe(ms)
})

test('the replies of one load add up, apart from other loads and from the next', () => {
  const [one, other] = [new AbortController().signal, new AbortController().signal]
  noteReply(one, 10)
  noteReply(other, 1)
  noteReply(one, 20)
  expect([takeReceived(one), takeReceived(one), takeReceived(other)]).toEqual([30, 0, 1])
})
