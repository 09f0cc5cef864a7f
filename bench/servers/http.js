import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

/** A peer's HTTP server. It answers each batch of `{ channel, data }` once `publishAll` has resolved. */
export function servePublishes(port, publishAll) {
  const server = createServer(async (request, response) => {
    await publishAll(await json(request))
    response.writeHead(204).end()
  })
  // Node's five seconds could close the publisher's connection just as it is used again.
  server.keepAliveTimeout = 0
  return server.listen(Number(port), '127.0.0.1', () => console.log('listening'))
}
