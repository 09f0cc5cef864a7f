import { expect, test } from 'vitest'
import { percentile, ratio, summarize } from './statistics.js'

const subject = (values, errors = []) => ({ samples: values.map((cpu) => ({ cpu })), errors })

test('a percentile orders by value and interpolates', () => {
  expect(percentile([100, 9, 20], 0.5)).toBe(20)
  expect(percentile([4, 1, 3, 2], 0.5)).toBe(2.5)
  expect(percentile([...Array(101).keys()], 0.99)).toBe(99)
  expect(percentile([7], 0.99)).toBe(7)
})

test('a summary is the median and the extremes', () => {
  expect(summarize(subject([30, 1000, 10]), 'cpu')).toEqual({ median: 30, min: 10, max: 1000 })
})

test('one failed repeat leaves no summary', () => {
  expect(summarize(subject([30, 10], ['Message 4 arrived again.']), 'cpu')).toBeUndefined()
})

test('a ratio compares medians, and needs both', () => {
  expect(ratio({ median: 30 }, { median: 120 })).toBe(0.25)
  expect(ratio({ median: 30 }, undefined)).toBeUndefined()
  expect(ratio(undefined, { median: 30 })).toBeUndefined()
  expect(ratio({ median: 30 }, { median: 0 })).toBeUndefined()
})
