import { describe, expect, test } from 'vitest'
import { Ledger } from './ledger.js'

async function deliver(numbers, callbackOf) {
  const ledger = new Ledger()
  const receive = callbackOf(ledger)
  await ledger.expect(3, () => numbers.forEach((n) => receive({ n })), 10)
}

describe('a subscriber to three messages', () => {
  const subscriber = (ledger) => ledger.inOrder()

  test('passes when they arrive once and in order', async () => {
    await expect(deliver([0, 1, 2], subscriber)).resolves.toBeUndefined()
  })

  test.each([
    ['a loss', [0, 2], 'Message 2 arrived in place of 1.'],
    ['the loss of the last', [0, 1], '2 deliveries arrived, of 3 expected.'],
    ['a repeat', [0, 1, 1], 'Message 1 arrived again.'],
    ['a swap', [0, 2, 1], 'Message 2 arrived in place of 1.'],
    ['one too many', [0, 1, 2, 3], '4 deliveries arrived, of 3 expected.'],
  ])('fails on %s', async (_, numbers, message) => {
    await expect(deliver(numbers, subscriber)).rejects.toThrow(message)
  })
})

describe('a worker on three jobs', () => {
  const worker = (ledger) => ledger.onceEach(3)

  test('passes in any order', async () => {
    await expect(deliver([2, 0, 1], worker)).resolves.toBeUndefined()
  })

  test('fails when a repeat makes up for a loss', async () => {
    await expect(deliver([0, 1, 1], worker)).rejects.toThrow('Job 1 ran twice')
  })
})

test('waits for a delivery that follows its publish, and catches a repeat after the last', async () => {
  const ledger = new Ledger()
  const receive = ledger.inOrder()
  await ledger.expect(1, () => void setImmediate(receive, { n: 0 }))
  receive({ n: 0 })
  await expect(ledger.close()).rejects.toThrow('Message 0 arrived again.')
})
