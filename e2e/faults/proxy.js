import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { connect } from 'node:net'
import { pipeline } from 'node:stream'

/** A reverse proxy that serves a port of this machine under `prefix`, which it strips. All else is a 404. */
export async function startProxy(port, prefix) {
  const target = { host: '127.0.0.1', port }
  const inner = ({ url }) => url.startsWith(`${prefix}/`) && url.slice(prefix.length)
  const sockets = new Set()

  const server = createServer((incoming, response) => {
    const { method, headers } = incoming
    const path = inner(incoming)
    if (!path) return void response.writeHead(404).end()
    const outgoing = request({ ...target, method, path, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
    incoming.pipe(outgoing).on('error', () => response.destroy())
  })
  server.on('upgrade', (incoming, socket) => {
    const path = inner(incoming)
    if (!path) return void socket.end('HTTP/1.1 404 Not Found\r\n\r\n')
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`)
    const upstream = connect(target)
    upstream.write(`GET ${path} HTTP/1.1\r\n${headers.join('')}\r\n`)
    pipeline(socket, upstream, socket, () => {})
  })
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))))
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async stop() {
      for (const socket of sockets) socket.destroy()
      await once(server.close(), 'close')
    },
  }
}
