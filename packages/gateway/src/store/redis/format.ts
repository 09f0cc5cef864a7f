// Reads what the scripts write. docs/storage.md describes the format.
import { samePosition, type Position } from '@tidewire/protocol/internal'
import type { Receipt } from '../receipt.js'
import type { Entry, Snapshot } from '../store.js'

export const idOf = ({ ms, seq }: Position): string => `${ms}-${seq}`

export function parsePosition(epoch = '', id = '', count: string | number = '', tag = ''): Position {
  const dash = id.indexOf('-')
  return { epoch, ms: Number(id.slice(0, dash)), seq: Number(id.slice(dash + 1)), count: Number(count), tag }
}

export function parseReceipt(text: string): Receipt {
  const [summary = '', ...duplicates] = text.split(';')
  const [size, epoch, previousId, count, previousTag, firstId, tag] = summary.split(' ')
  const previous = parsePosition(epoch, previousId, count, previousTag)
  const receipt: Receipt = {
    size: Number(size),
    previous,
    first: parsePosition(epoch, firstId, previous.count + 1, tag),
  }
  for (const duplicate of duplicates) {
    const [index, ...position] = duplicate.split(' ')
    ;(receipt.duplicates ??= new Map()).set(Number(index), parsePosition(...position))
  }
  return receipt
}

export function parseHead(name: string): Pick<Snapshot, 'head' | 'endedAfter'> {
  const [, , epoch, id, count, tag, end = '-'] = name.split(' ')
  const head = parsePosition(epoch, id, count, tag)
  const [endId, endTag] = end.split('/')
  return { head, endedAfter: endTag ? parsePosition(epoch, endId, head.count - 1, endTag) : undefined }
}

/** `fields` has an ID, a header and a payload for each entry. */
export function parseEntries(fields: Buffer[]): Entry[] {
  const entries: Entry[] = []
  for (let i = 0; i < fields.length; i += 3) {
    const [, kind, epoch, count, , tag, previousId, previousTag, ...sender] =
      fields[i + 1]!.toString().split(' ')
    const position = parsePosition(epoch, fields[i]!.toString(), count, tag)
    const previous = parsePosition(epoch, previousId, position.count - 1, previousTag)
    const before = entries.at(-1)?.position
    const data = fields[i + 2]!
    entries.push({
      position,
      previous: before && samePosition(before, previous) ? before : previous,
      // Bytes are copied, or they would hold on to the whole buffer that the reply came in.
      payload: kind === 'j' ? data.toString() : kind === 'b' ? new Uint8Array(data) : null,
      sender: sender.join(' ') || undefined,
    })
  }
  return entries
}
