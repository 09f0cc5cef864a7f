import { createServer } from 'node:http'

const CUT_MS = 4000

/**
 * A server that hands everything to `app`, and stands for a bad network. A page reaches the app below
 * `/link/ID`. `POST /link/ID/cut` destroys that page's connections, and refuses new ones for a while.
 */
export function createRelay(app) {
  const linkOf = new Map()
  const cutLinks = new Set()

  function cut(link) {
    cutLinks.add(link)
    setTimeout(() => cutLinks.delete(link), CUT_MS)
    for (const [stream, its] of linkOf) if (its === link) stream.destroy()
  }

  /** `stream` is a response, or the socket of an upgrade. */
  const forward = (event) => (request, stream, head) => {
    const [, link, path] = /^\/link\/(\w+)(\/.*)$/.exec(request.url) ?? []
    if (link) {
      if (request.method === 'POST' && path === '/cut') {
        cut(link)
        return stream.end()
      }
      if (cutLinks.has(link)) return stream.destroy()
      linkOf.set(stream, link)
      stream.once('close', () => linkOf.delete(stream))
      request.url = path
    }
    app.emit(event, request, stream, head)
  }

  return createServer(forward('request')).on('upgrade', forward('upgrade'))
}
