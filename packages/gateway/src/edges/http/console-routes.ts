import type { FastifyInstance, FastifyReply } from 'fastify'

const FILES = [
  ['app.js', 'text/javascript'],
  ['app.css', 'text/css'],
  ['icon.svg', 'image/svg+xml'],
] as const

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
}

/** Loaded at the first visit, so that a gateway whose console nobody opens pays nothing for it. */
const load = async () => (await import('@tidewire/console/assets')).assets

const send = (reply: FastifyReply, type: string, text: string) =>
  reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(text)

/** The console's own files. They hold no data, so they need no token. */
export function consoleRoutes(app: FastifyInstance): void {
  // A proxy may have taken a prefix off the path, so the page's links are relative, and differ by the slash.
  app.get('/console/', async (_, reply) => send(reply, 'text/html', (await load())['index.html']))
  app.get('/console', async (_, reply) =>
    send(reply, 'text/html', (await load())['index.html'].replaceAll('"./', '"./console/')),
  )
  for (const [name, type] of FILES) {
    app.get(`/console/${name}`, async (_, reply) => send(reply, type, (await load())[name]))
  }
}
