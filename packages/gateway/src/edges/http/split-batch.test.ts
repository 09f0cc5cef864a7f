import fc from 'fast-check'
import { expect, test } from 'vitest'
import { splitBatch } from './split-batch.js'

const SEEDED = { seed: 1, numRuns: 500 }
const tricky = fc.string({ unit: fc.constantFrom(...'"\\:,[]{}é'.split(''), '🌊', 'data', '"data":') })
const data = fc.oneof(fc.jsonValue(), tricky, fc.record({ data: tricky }))
const messages = fc.array(
  fc.oneof(fc.record({ channel: tricky, data }), fc.record({ data, channel: tricky })),
)
const bodies = fc
  .tuple(messages, fc.nat(2))
  .map(([messages, indent]) => JSON.stringify({ messages }, null, indent))

function rejoin(body) {
  const { envelope, texts } = splitBatch(Buffer.from(body), 100)
  return {
    messages: envelope.messages.map((message) => ({ ...message, data: JSON.parse(texts[message.data]) })),
  }
}

test('a batch reads as JSON.parse reads it', () => {
  const escapedKey = String.raw`{"messages":[{"data":1,"d\u0061ta":2}]}`
  fc.assert(
    fc.property(bodies, (body) => {
      expect(rejoin(body)).toEqual(JSON.parse(body))
    }),
    { ...SEEDED, examples: [[escapedKey]] },
  )
})

test('a batch that was cut short is refused', () => {
  fc.assert(
    fc.property(bodies, fc.nat(), (body, cut) => {
      expect(() => rejoin(body.slice(0, cut % body.length))).toThrow('not JSON')
    }),
    SEEDED,
  )
})
