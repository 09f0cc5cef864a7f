import { once } from 'node:events'
import { request } from 'node:http'
import { text as readText } from 'node:stream/consumers'
import { SignJWT } from 'jose'
import { pino } from 'pino'
import { io } from 'socket.io-client'
import { onTestFinished, vi } from 'vitest'
import { createGateway } from '../gateway.js'

export const SECRET = 's'.repeat(32)
export const messagesOf = (channel) => `/v1/channels/${encodeURIComponent(channel)}/messages`

export const sign = (claims, key = Buffer.from(SECRET), alg = 'HS256') =>
  new SignJWT({ exp: Date.now() / 1000 + 600, ...claims }).setProtectedHeader({ alg }).sign(key)

export async function newGateway(options = {}) {
  const gateway = await createGateway({ logger: pino({ level: 'silent' }), ...options })
  onTestFinished(() => gateway.close())
  return gateway
}

/** Serves an app's own server until the test ends, and returns its URL. */
export async function serve(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** Calls with `node:http`, because `fetch` will not send every header. */
export function callerOf(url, prefix = '') {
  async function call(method, path, body, { token, ...headers } = {}) {
    if (token) headers.authorization = `Bearer ${token}`
    const [response] = await once(
      request(url, { method, path: prefix + path, headers }).end(body),
      'response',
    )
    const text = await readText(response)
    const json = response.headers['content-type']?.includes('json') ? JSON.parse(text) : {}
    return { ...json, status: response.statusCode, headers: response.headers, text }
  }
  const post = (path, body, headers) =>
    call('POST', path, body, { 'content-type': 'application/json', ...headers })
  return {
    call,
    post,
    get: (path, headers) => call('GET', path, undefined, headers),
    batch: (messages, headers) => post('/v1/publish', JSON.stringify({ messages }), headers),
    /** `next` resolves to `{ name, ...frame }`; a refused handshake is named `refused`. */
    connect(token, extraHeaders) {
      const options = { path: `${prefix}/v1/socket`, transports: ['websocket'], reconnection: false }
      const socket = io(url, { ...options, forceNew: true, extraHeaders, auth: { version: 1, token } })
      onTestFinished(() => void socket.close())
      const frames = []
      socket.onAny((name, frame) => frames.push({ name, ...frame }))
      socket.on('connect_error', ({ data }) => frames.push({ name: 'refused', ...data }))
      socket.on('disconnect', () => frames.push({ name: 'disconnect' }))
      return { socket, next: () => vi.waitUntil(() => frames.shift(), { timeout: 15_000, interval: 5 }) }
    },
  }
}

export async function start(options) {
  const gateway = await newGateway(options)
  const { url } = await gateway.listen({ port: 0 })
  const stored = async (channel) => (await gateway.history(channel)).messages.map(({ data }) => data)
  return { gateway, url, stored, ...callerOf(url) }
}
