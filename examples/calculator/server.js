// The page, the REST endpoint and the totals. Without TIDEWIRE_URL it is the gateway too.
import { readFileSync } from 'node:fs'
import Fastify from 'fastify'
import { SignJWT } from 'jose'
import { createClient } from 'tidewire/client'
import { createGateway } from 'tidewire/gateway'
import { fail, JOBS, token, TOTALS, variable, wholeNumber } from './settings.js'
import { keepTotals, readTotals } from './totals.js'

const FILES = [
  ['/', 'public/index.html', 'text/html'],
  ['/style.css', 'public/style.css', 'text/css'],
  ['/page.js', 'public/page.js', 'text/javascript'],
  ['/tidewire.min.js', '../../packages/client/dist/tidewire.min.js', 'text/javascript'],
]
const VALUE = { type: 'string', maxLength: 200 }
const JOB = { type: 'object', required: ['a', 'b'], properties: { a: VALUE, b: VALUE } }

const port = wholeNumber('The port', variable('CALCULATOR_PORT') ?? '8080', 65_535)
const remote = variable('TIDEWIRE_URL')
const publicUrl = (variable('TIDEWIRE_PUBLIC_URL') ?? remote)?.replace(/\/+$/, '')
const host = variable('CALCULATOR_HOST') ?? '127.0.0.1'
if (!remote && host !== '127.0.0.1') {
  fail(
    'The built-in gateway has no auth, so it stays on loopback. Set TIDEWIRE_URL, or unset CALCULATOR_HOST.',
  )
}

/** A visitor may read the totals and nothing else. The server's own token never leaves it. */
function visitorToken() {
  const secret = variable('TIDEWIRE_JWT_SECRET')
  if (!remote || !secret) return undefined
  return new SignJWT({ sub: 'visitor', tidewire: { subscribe: [TOTALS] } })
    .setProtectedHeader({ alg: 'HS256' })
    .setExpirationTime('1h')
    .sign(Buffer.from(secret))
}

const app = Fastify({ ajv: { customOptions: { coerceTypes: false } } })
for (const [route, path, type] of FILES) {
  const body = readFileSync(new URL(path, import.meta.url))
  app.get(route, (_, reply) => reply.type(`${type}; charset=utf-8`).send(body))
}
app.get('/session', async () => ({ url: publicUrl, token: await visitorToken() }))
app.get('/totals', () => readTotals(client))
app.post('/jobs', { schema: { body: JOB } }, async ({ body: { a, b } }, reply) => {
  const { cursor } = await client.publish(JOBS, { a, b })
  return reply.code(202).send({ cursor })
})

if (remote) {
  app.get('/console', (_, reply) => reply.redirect(`${publicUrl}/console`))
} else {
  const gateway = await createGateway({ redis: variable('TIDEWIRE_REDIS') }).catch((error) =>
    fail(error.message),
  )
  gateway.attach(app.server, { operations: true })
}

await app.listen({ port, host }).catch((error) => {
  fail(`Cannot listen on port ${port} (${error.code}). Choose another with --port or CALCULATOR_PORT.`)
})
const url = `http://127.0.0.1:${app.server.address().port}`
export const gatewayUrl = remote ?? url
const client = createClient({ url: gatewayUrl, token: token() })
keepTotals(client).catch((error) => fail(`Cannot keep the totals: ${error.message}`))
console.log(`The calculator is at ${url}`)
