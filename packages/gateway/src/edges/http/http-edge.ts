import cors from '@fastify/cors'
import { TidewireError } from '@tidewire/protocol'
import { quote } from '@tidewire/protocol/internal'
import fastify, { type FastifyInstance, type FastifyRequest } from 'fastify'
import type { Auth } from '../../auth/auth.js'
import { catalogRoutes } from './catalog-routes.js'
import { consoleRoutes } from './console-routes.js'
import type { HttpContext } from './context.js'
import { createErrorHandler, sendError } from './errors.js'
import { eventRoutes } from './event-routes.js'
import { groupRoutes } from './group-routes.js'
import { openApiRoute } from './openapi/route.js'
import { operationsRoutes } from './operations-routes.js'
import { publishRoutes } from './publish-routes.js'
import { readRoutes } from './read-routes.js'

function tokenOf({ headers, query, routeOptions }: FastifyRequest, auth: Auth): string | undefined {
  if (headers.authorization) return /^Bearer +(.+)$/i.exec(headers.authorization)?.[1]
  const { token } = query as { token?: unknown }
  if (typeof token !== 'string' || !routeOptions.config.tokenInQuery) return undefined
  if (!auth.isApiKey(token)) return token
  throw new TidewireError(
    'unauthorized',
    'An API key cannot go in a URL, which proxies log. Pass a JWT, or use the header.',
  )
}

/** The HTTP routes, on no server: `mount.ts` hands requests to `app.routing`. */
export async function createHttpEdge(context: HttpContext): Promise<FastifyInstance> {
  const { auth, limits, logger } = context
  const onError = createErrorHandler(limits, logger, context.channels.tally)
  // The router's own limit on a name would come out as a 404.
  const app = fastify({
    bodyLimit: limits.maxRequestBytes,
    routerOptions: { maxParamLength: 16_384 },
    frameworkErrors: onError,
  })
  app.setErrorHandler(onError)
  app.setNotFoundHandler(({ method, url }, reply) => {
    sendError(
      reply,
      new TidewireError('not_found', `There is no route ${method} ${quote(url.split('?')[0])}.`),
    )
  })
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body))

  // Every origin may read replies, since one that is not allowed only ever gets the refusal below.
  await app.register(cors, {
    origin: true,
    credentials: true,
    maxAge: 7200,
    methods: 'GET,POST,PUT,PATCH,DELETE',
  })

  openApiRoute(app)
  app.get('/healthz', () => ({ status: 'ok' }))
  app.get('/readyz', () => {
    const reason = context.unready()
    if (reason) throw new TidewireError('unavailable', reason)
    return { status: 'ok' }
  })

  consoleRoutes(app)

  await app.register(async (guarded) => {
    guarded.decorateRequest('caller')
    guarded.addHook('onRequest', async (request, reply) => {
      reply.header('cache-control', 'no-store')
      auth.assertSource(request.raw)
      request.caller = await auth.identify(request.raw, tokenOf(request, auth))
    })
    publishRoutes(guarded, context)
    readRoutes(guarded, context)
    eventRoutes(guarded, context)
    groupRoutes(guarded, context)
    catalogRoutes(guarded, context)
    operationsRoutes(guarded, context)
  })
  await app.ready()
  return app
}
