import { TidewireError } from '@tidewire/protocol'
import { assertUtf8, parseJson } from './body.js'

const [QUOTE, BACKSLASH, COLON, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\:,[]{}')

/** The fields of a message lie in an object, in an array, in an object. */
const MESSAGE_DEPTH = 3
/** A message has at most four fields; this leaves room for a caller's mistakes to be named. */
const MAX_TOKENS_PER_MESSAGE = 32

/**
 * Cuts the text of each message's `data` out of a batch, and parses the rest with the text's index in its place.
 * Parsing the whole would round large integers. The texts are not validated here.
 */
export function splitBatch(body: Buffer, maxMessages: number): { envelope: unknown; texts: string[] } {
  assertUtf8(body)
  const texts: string[] = []
  let envelope = ''
  let [depth, tokens, copiedTo, stringStart, stringEnd] = [0, 0, 0, 0, 0]
  let inData = false

  for (let at = 0; at < body.length; at++) {
    const byte = body[at]
    if (byte === QUOTE) {
      stringStart = at++
      while (at < body.length && body[at] !== QUOTE) at += body[at] === BACKSLASH ? 2 : 1
      stringEnd = at + 1
      continue
    }
    const closes = byte === CLOSE_ARRAY || byte === CLOSE_OBJECT
    const opens = byte === OPEN_ARRAY || byte === OPEN_OBJECT
    if (depth === MESSAGE_DEPTH && inData && (closes || byte === COMMA)) {
      envelope += ` ${texts.push(body.toString('utf8', copiedTo, at).trim()) - 1} `
      copiedTo = at
      inData = false
    } else if (
      depth === MESSAGE_DEPTH &&
      !inData &&
      byte === COLON &&
      isDataKey(body, stringStart, stringEnd)
    ) {
      envelope += body.toString('utf8', copiedTo, at + 1)
      copiedTo = at + 1
      inData = true
    }
    depth += opens ? 1 : closes ? -1 : 0
    const structural = !inData && (opens || byte === COMMA)
    if (texts.length > maxMessages || (structural && ++tokens > (maxMessages + 1) * MAX_TOKENS_PER_MESSAGE)) {
      const message = `The batch has more than ${maxMessages} messages (limits.maxBatchMessages). Split it.`
      throw new TidewireError('too_large', message)
    }
  }
  if (!inData) envelope += body.toString('utf8', copiedTo)
  // `trimStart` takes a byte-order mark too.
  return { envelope: parseJson(envelope.trimStart(), 'The body'), texts }
}

function isDataKey(body: Buffer, start: number, end: number): boolean {
  // Spelt out in escapes, with its quotes, the key is 26 bytes long.
  if (end - start > 26) return false
  const key = body.toString('latin1', start, end)
  return key === '"data"' || (key.includes('\\') && parseJson(key, 'A key') === 'data')
}
