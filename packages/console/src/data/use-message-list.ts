import type { MessageList } from '@tidewire/protocol'
import { preview } from '../format.js'
import { withQuery } from '../routes.js'
import { call } from './api.js'
import { useResource } from './use-resource.js'

/** One page of a group's pending messages or dead letters, kept fresh. */
export function useMessageList<Facts>(path: string, after: string | null | undefined) {
  const url = withQuery(path, { after, limit: '25' })
  async function load(signal: AbortSignal) {
    const { messages, next } = await call<MessageList<Facts>>(url, { signal })
    return { next, rows: messages.map((message) => ({ ...message, text: preview(message) })) }
  }
  return useResource(url, load, 1000)
}
