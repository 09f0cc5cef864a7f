import { expect, test } from 'vitest'
import { consumerFinding, findingsOf } from './health.js'

const consumer = (facts) => ({ pending: 0, overdue: 0, failed: 0, quietMs: 0, silent: false, ...facts })

test.each([
  ['an idle worker that waits', 0, [{ quietMs: 20_000 }], ['good: Healthy']],
  ['one worker left alive', 3, [{ silent: true }, {}], ['good: Healthy']],
  ['work and only dead workers', 3, [{ silent: true }], ['bad: No consumers']],
  ['work and no workers', 3, [], ['bad: No consumers']],
  ['neither work nor live workers', 0, [{ silent: true }], ['plain: No consumers']],
  ['a busy worker', 3, [{ pending: 1, quietMs: 900 }], ['good: Healthy']],
  ['a worker gone quiet on a message', 3, [{ pending: 1, quietMs: 7500 }], ['warn: No answer for 7 seconds']],
  [
    'a dead worker that failed',
    3,
    [{ failed: 1, silent: true }],
    ['bad: No consumers', 'bad: 1 consumer stuck'],
  ],
])('a group with %s', (_, lag, consumers, expected) => {
  const findings = findingsOf({ lag, pending: 0, consumers: consumers.map(consumer) })
  expect(findings.map(({ tone, words }) => `${tone}: ${words}`)).toEqual(expected)
})

test.each([
  [{ quietMs: 20_000 }, 'Healthy'],
  [{ silent: true }, 'Silent'],
  [{ pending: 1, quietMs: 6000 }, 'No answer for 6 seconds'],
  [{ pending: 100, overdue: 100, failed: 2 }, 'Stuck: 2 failed, 100 overdue'],
  [{ pending: 150, overdue: 100 }, 'Stuck: 100+ overdue'],
])('a consumer with %j reads "%s"', (facts, words) => {
  expect(consumerFinding(consumer(facts)).words).toBe(words)
})
