// Replies and frames are joined as text, so that stored JSON is passed on as it came and never parsed again.
import { encodeCursor, type Payload } from '@tidewire/protocol/internal'
import type { MessageEntry } from '../store/store.js'
import type { StoredPage } from '../channels/history.js'

export const dataJson = (payload: Payload): string =>
  typeof payload === 'string'
    ? payload
    : `"${Buffer.from(payload.buffer, payload.byteOffset, payload.length).toString('base64')}"`

/** The fields that most messages lack, each with a comma before it. */
export const extraJson = ({ sender, payload }: MessageEntry): string =>
  (sender === undefined ? '' : `,"sender":${JSON.stringify(sender)}`) +
  (typeof payload === 'string' ? '' : ',"encoding":"base64"')

/** `more` is further fields, each with a comma before it. */
export function messageJson(channel: string, entry: MessageEntry, more = ''): string {
  const { position, payload } = entry
  const cursor = encodeCursor(channel, position)
  return `{"channel":${JSON.stringify(channel)},"cursor":"${cursor}","data":${dataJson(payload)},"timestamp":${position.ms}${extraJson(entry)}${more}}`
}

export function pageJson({ channel, messages, ...rest }: StoredPage & { start?: string }): string {
  return `{"messages":[${messages.map((entry) => messageJson(channel, entry)).join(',')}],${JSON.stringify(rest).slice(1)}`
}

/** Messages, each with further `facts`, and then the fields of `rest`. Neither may be empty. */
export function listJson(
  channel: string,
  items: { entry: MessageEntry; facts: object }[],
  rest: object,
): string {
  const messages = items.map(({ entry, facts }) =>
    messageJson(channel, entry, `,${JSON.stringify(facts).slice(1, -1)}`),
  )
  return `{"messages":[${messages.join(',')}],${JSON.stringify(rest).slice(1)}`
}
