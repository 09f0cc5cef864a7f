import { createServer } from 'node:http'
import { expect, test } from 'vitest'
import { callerOf, messagesOf, newGateway, serve } from './edges.support.js'

const A = messagesOf('a')
const H2C = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' }

async function attached(options) {
  const server = createServer((request, response) => response.end(`app ${request.url}`))
  const gateway = await newGateway()
  gateway.attach(server, options)
  const url = await serve(server)
  return { server, gateway, app: callerOf(url), api: callerOf(url, options?.prefix ? '/live' : '') }
}

test.each([undefined, '/live', 'live/'])(
  "with the prefix %j, the app's routes stay its own",
  async (prefix) => {
    const { app, api } = await attached({ prefix })
    expect(await api.post(A, '1')).toMatchObject({ status: 200, duplicate: false })
    expect((await api.connect().next()).name).toBe('authenticated')
    for (const path of [
      '/',
      '/healthz',
      '/live/healthz',
      '/v1/users',
      '/v1/users/%ff',
      '/v1/publish',
      `/lively${A}`,
    ]) {
      expect((await app.get(path)).text).toBe(`app ${path}`)
    }
  },
)

test.each(['/healthz', '/readyz'])('%s is served when asked for', async (path) => {
  const { api } = await attached({ prefix: '/live', operations: true })
  expect((await api.get(path)).text).toBe('{"status":"ok"}')
})

test("preflights are answered for the gateway's routes only", async () => {
  const { app } = await attached()
  const headers = { origin: 'http://localhost:1', 'access-control-request-method': 'POST' }
  expect((await app.call('OPTIONS', A, undefined, headers)).headers['access-control-allow-origin']).toBe(
    headers.origin,
  )
  expect((await app.call('OPTIONS', '/v1/users', undefined, headers)).text).toBe('app /v1/users')
})

test("the app's upgrades stay its own, and it never sees the gateway's", async () => {
  const { server, app } = await attached()
  server.on('upgrade', (_, socket) => socket.end('HTTP/1.1 418 Teapot\r\nconnection: close\r\n\r\n'))
  expect((await app.get('/chat', { connection: 'upgrade', upgrade: 'websocket' })).status).toBe(418)
  expect((await app.connect().next()).name).toBe('authenticated')
  expect(await app.post(A, '1', H2C)).toMatchObject({ status: 200, duplicate: false })
})

test('an offer of h2c is declined, and the request served', async () => {
  const { app } = await attached()
  expect(await app.post(A, '1', H2C)).toMatchObject({ status: 200, duplicate: false })
  expect((await app.get('/', H2C)).text).toBe('app /')
})

test('close disconnects clients, and gives the server back', async () => {
  const { gateway, server, app } = await attached()
  const { next } = app.connect()
  await next()
  await gateway.close()
  expect([await next(), await next()]).toMatchObject([{ code: 'unavailable' }, { name: 'disconnect' }])
  expect((await app.get(A)).text).toBe(`app ${A}`)
  expect(server.listenerCount('upgrade')).toBe(0)
})
