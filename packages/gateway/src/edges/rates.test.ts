import { expect, test } from 'vitest'
import { Rate } from './rates.js'

const ann = { sub: 'ann' }

function newRate() {
  const clock = { ms: 0 }
  return { clock, rate: new Rate('publishes', 2, { now: () => clock.ms }) }
}

test('over a long time a user gets one burst and then the rate', () => {
  const { clock, rate } = newRate()
  let taken = 0
  for (; clock.ms <= 60_000; clock.ms += 125) {
    try {
      rate.take(ann, 'here')
      taken++
    } catch (error) {
      expect(error.code).toBe('rate_limited')
    }
  }
  expect(taken).toBe(20 + 2 * 60)
})

test('users count by sub wherever they are, and callers without one by address', () => {
  const { rate } = newRate()
  rate.take(ann, 'here', 20)
  expect(() => rate.take(ann, 'there')).toThrow('Slow down')
  rate.take({}, 'here', 20)
  rate.take({}, 'ann', 20)
  expect(() => rate.take({}, 'here')).toThrow('Slow down')
})

test('a batch that could never pass is not retryable, and costs nothing', () => {
  const { rate } = newRate()
  expect(() => rate.take(ann, 'here', 21)).toThrow(expect.objectContaining({ retryable: false }))
  rate.take(ann, 'here', 20)
})

test('a clock that is set back takes nothing away', () => {
  const { clock, rate } = newRate()
  rate.take(ann, 'here', 10)
  clock.ms -= 3_600_000
  expect(() => rate.take(ann, 'here', 10)).not.toThrow()
})

test('in a crowd, the users seen longest ago are forgotten', () => {
  const { rate } = newRate()
  rate.take(ann, 'here', 20)
  for (let user = 0; user < 200_000; user++) rate.take({ sub: `${user}` }, 'here')
  expect(() => rate.take(ann, 'here', 20)).not.toThrow()
})
