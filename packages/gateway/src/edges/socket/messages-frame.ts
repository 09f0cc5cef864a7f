import { encodeCursor } from '@tidewire/protocol/internal'
import type { Batch } from '../../channels/batch.js'
import { dataJson, extraJson } from '../json.js'

const bodies = new WeakMap<Batch, Buffer>()

/** A `messages` frame from its `prefix` on: all that is the same for every subscriber, encoded once. */
export function sharedBody(batch: Batch): Buffer {
  let body = bodies.get(batch)
  if (!body) bodies.set(batch, (body = encode(batch)))
  return body
}

function encode({ channel, messages }: Batch): Buffer {
  const cursors = messages.map(({ position }) => encodeCursor(channel, position))
  // Cursors are sorted, so what the first and the last have in common, all have.
  const [first, last] = [cursors[0]!, cursors.at(-1)!]
  let shared = 0
  while (shared < first.length && first[shared] === last[shared]) shared++
  const time = messages[0]!.position.ms
  const columns = [
    `"prefix":"${first.slice(0, shared)}"`,
    `"suffixes":"${cursors.map((cursor) => cursor.slice(shared)).join()}"`,
    `"time":${time}`,
    `"offsets":[${messages.map(({ position }) => position.ms - time).join()}]`,
    `"data":[${messages.map(({ payload }) => dataJson(payload)).join()}]`,
  ]
  const extras = messages.map(extraJson)
  if (extras.some(Boolean)) columns.push(`"extras":[${extras.map((extra) => `{${extra.slice(1)}}`).join()}]`)
  return Buffer.from(`${columns.join()}}`)
}
