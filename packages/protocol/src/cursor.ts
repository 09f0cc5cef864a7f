import { quote, TidewireError } from './errors.js'
import type { Cursor } from './messages.js'

/** The inside of a cursor: one entry of one history. */
export interface Position {
  /** Drawn when the channel is made, so that a wiped channel is never taken for its predecessor. */
  readonly epoch: string
  /** The two halves of the entry's stream ID. */
  readonly ms: number
  readonly seq: number
  /** Entries in this history, up to and including this one. */
  readonly count: number
  /** Drawn for each append. After a rollback, IDs and counts are used again; tags are not. */
  readonly tag: string
}

export const EPOCH_LENGTH = 10
export const TAG_LENGTH = 8

// Version, channel checksum, epoch, ms, seq, count, tag. Fixed widths in base 36 make cursors sort as strings.
const FORMAT = /^1([\da-z]{7})([\da-z]{10})([\da-z]{9})([\da-z]{7})([\da-z]{10})([\da-z]{8})$/

const digits = (value: number, width: number) => value.toString(36).padStart(width, '0')

/** FNV-1a. It catches a mix-up, and is no access check. */
function checksum(channel: string): string {
  let hash = 0x811c9dc5
  for (let i = 0; i < channel.length; i++) hash = Math.imul(hash ^ channel.charCodeAt(i), 0x01000193)
  return digits(hash >>> 0, 7)
}

/** The point before a history's first entry. */
export const originOf = (epoch: string): Position => ({ epoch, ms: 0, seq: 0, count: 0, tag: '00000000' })

export const samePosition = (a: Position, b: Position): boolean =>
  a === b ||
  (a.count === b.count && a.tag === b.tag && a.ms === b.ms && a.seq === b.seq && a.epoch === b.epoch)

/** Orders positions as the stream orders its entries. */
export const compareIds = (a: Position, b: Position): number => a.ms - b.ms || a.seq - b.seq

/** Cursors are made in long runs that share all up to `seq`, and that part is the slow one to spell. */
let latest = { channel: '', epoch: '', ms: -1, stem: '' }

export function encodeCursor(channel: string, { epoch, ms, seq, count, tag }: Position): Cursor {
  if (ms !== latest.ms || epoch !== latest.epoch || channel !== latest.channel) {
    latest = { channel, epoch, ms, stem: `1${checksum(channel)}${epoch}${digits(ms, 9)}` }
  }
  return `${latest.stem}${digits(seq, 7)}${digits(count, 10)}${tag}`
}

export function decodeCursor(channel: string, cursor: Cursor): Position {
  const match = typeof cursor === 'string' ? FORMAT.exec(cursor) : null
  const [, sum, epoch = '', ms = '', seq = '', count = '', tag = ''] = match ?? []
  if (sum !== checksum(channel)) {
    const flaw = sum ? 'belongs to another channel' : 'is malformed'
    throw new TidewireError(
      'invalid_cursor',
      `The cursor ${quote(cursor)} ${flaw}. Use one from ${quote(channel)}, "latest" or "earliest".`,
    )
  }
  return { epoch, ms: parseInt(ms, 36), seq: parseInt(seq, 36), count: parseInt(count, 36), tag }
}
