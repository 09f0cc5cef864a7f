import { once } from 'node:events'
import { Agent, request } from 'node:http'
import { finished } from 'node:stream/promises'

const MAX_BATCH = 1000

/**
 * The peers bring no publisher, so they get one as good as Tidewire's: one request at a time on a
 * kept connection, carrying all that has queued since the last.
 */
export function publisher(url) {
  const agent = new Agent({ keepAlive: true })
  let lastSent = Promise.resolve()
  let open

  async function post(batch) {
    if (open === batch) open = undefined
    const outgoing = request(url, { method: 'POST', agent }).end(JSON.stringify(batch))
    const [response] = await once(outgoing, 'response')
    if (response.statusCode !== 204) throw new Error(`A publish got HTTP ${response.statusCode}.`)
    await finished(response.resume())
  }

  return (channel, data) => {
    if (!open || open.length === MAX_BATCH) {
      const batch = (open = [])
      lastSent = lastSent.then(() => post(batch))
    }
    open.push({ channel, data })
    return lastSent
  }
}
