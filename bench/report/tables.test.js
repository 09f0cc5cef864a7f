import { expect, test } from 'vitest'
import { tables } from './tables.js'

const cellsOf = (text, title) =>
  text
    .split('\n')
    .find((line) => line.startsWith(`| ${title}`))
    .split('|')
    .slice(2, -1)
    .map((cell) => cell.trim())

test('a peer has its spread and the ratio of Tidewire to it, or its failure', () => {
  const subject = (system, delays, errors = []) => ({
    system,
    samples: delays.map((medianDelay) => ({ medianDelay, p99Delay: 9 })),
    errors,
  })
  const text = tables({
    quiet: [
      subject('tidewire', [1, 1, 1]),
      subject('ws-pubsub', [8, 2, 4]),
      subject('sorted-set', [3], ['Message 4 arrived again.']),
    ],
  })
  expect(cellsOf(text, 'ws, Pub/Sub')).toEqual(['4 (2 to 8)', '0.25×', '9'])
  expect(cellsOf(text, 'ws, sorted set')).toEqual(['failed', '', 'failed'])
  expect(text).toContain('ws, sorted set failed: Message 4 arrived again.')
})

test('growth is the large size over the base, unless a reading is within the noise', () => {
  const subject = (size, serverCpu) => ({
    system: 'tidewire',
    size,
    samples: [{ serverCpu, redisCpu: 1, serverMemory: 1, redisMemory: 0 }],
    errors: [],
  })
  const text = tables({ 'growth-subscribers': [subject(300, 10), subject(3000, 12)] })
  expect(cellsOf(text, 'Gateway CPU')).toEqual(['10', '12', '1.2×'])
  expect(cellsOf(text, 'Redis bytes')).toEqual(['within noise', 'within noise', ''])
})
