import type { MessageList } from '@tidewire/protocol'
import { preview } from '../format.js'
import { withQuery } from '../routes.js'
import { call } from './api.js'
import { useResource } from './use-resource.js'

/** One page of a group's pending messages or dead letters, kept fresh. */
export function useMessageList<Facts>(path: string, after: string | null | undefined, stuck?: string | null) {
  const urlFrom = (from: typeof after) => withQuery(path, { after: from, stuck, limit: '25' })
  async function load(signal: AbortSignal) {
    let page = await call<MessageList<Facts>>(urlFrom(after), { signal })
    // A filter may answer with nothing but a place to go on from.
    while (page.messages.length === 0 && page.next !== null) page = await call(urlFrom(page.next), { signal })
    return { next: page.next, rows: page.messages.map((message) => ({ ...message, text: preview(message) })) }
  }
  return useResource(urlFrom(after), load, 1000)
}
