import { TidewireError } from '@tidewire/protocol'
import type { FastifyInstance } from 'fastify'
import { prometheusContentType } from 'prom-client'
import type { Caller } from '../../auth/grants.js'
import type { HttpContext } from './context.js'

/** These figures tell of every channel, so no narrower pattern will do. */
function authorizeAll({ inspect }: Caller): void {
  if (!inspect?.includes('*'))
    throw new TidewireError('forbidden', 'Stats and metrics need the "inspect" pattern "*".')
}

export function operationsRoutes(app: FastifyInstance, { stats, scrape }: HttpContext): void {
  app.get('/v1/stats', async ({ caller }) => {
    authorizeAll(caller)
    return stats()
  })

  app.get('/metrics', async ({ caller }, reply) => {
    authorizeAll(caller)
    const text = await scrape()
    return reply.type(prometheusContentType).send(text)
  })
}
