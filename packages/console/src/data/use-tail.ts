import { createClient, type ClientState, type Gap } from '@tidewire/client'
import type { JsonMessage } from '@tidewire/protocol'
import { useEffect, useState } from 'preact/hooks'
import { preview } from '../format.js'
import { askForToken, gatewayUrl, token } from './session.js'
import { codeOf } from './use-resource.js'

export const TAIL_ROWS = 100
const RENDER_MS = 250

export type Row = Pick<JsonMessage, 'cursor' | 'timestamp' | 'sender'> & { text: string }

export const toRow = (message: JsonMessage): Row => ({
  cursor: message.cursor,
  timestamp: message.timestamp,
  sender: message.sender,
  text: preview(message),
})

export interface Tail {
  /** Oldest first. */
  rows: Row[]
  state: ClientState | 'ended'
  gap?: Gap
  error?: Error
}

/** The newest messages. While `live` is false there is no subscription, so a pause of any length costs nothing. */
export function useTail(channel: string, live: boolean): Tail {
  const [tail, setTail] = useState<Tail>({ rows: [], state: 'connecting' })

  useEffect(() => {
    if (!live) return undefined
    const client = createClient({ url: gatewayUrl, token: token() })
    let open = true
    let rows: Row[] = []
    let arrived: JsonMessage[] = []
    const update = (change: Partial<Tail>) => open && setTail((last) => ({ ...last, ...change }))
    const stopWatching = client.on('state', (state) => update({ state }))

    const timer = setInterval(() => {
      if (arrived.length === 0) return
      rows = [...rows, ...arrived.map(toRow)].slice(-TAIL_ROWS)
      arrived = []
      update({ rows })
    }, RENDER_MS)

    async function follow() {
      const onGap = (gap: Gap) => void update({ gap })
      const subscription = client.subscribe(channel, { from: { last: TAIL_ROWS }, onGap })
      for await (const batch of subscription.batches()) arrived = arrived.concat(batch).slice(-TAIL_ROWS)
      stopWatching()
      update({ state: 'ended' })
    }
    update({ state: 'connecting', gap: undefined, error: undefined })
    follow().catch((error: Error) => {
      if (open && codeOf(error) === 'unauthorized') askForToken(token() && error.message)
      update({ error })
    })

    return () => {
      open = false
      clearInterval(timer)
      void client.close()
    }
  }, [channel, live])

  return tail
}
