import type { FastifyInstance } from 'fastify'
import { z } from 'zod'
import { authorize } from '../../auth/grants.js'
import { check } from '../../explain.js'
import { pageJson } from '../json.js'
import type { ChannelRoute, HttpContext } from './context.js'
import { wholeNumber } from './queries.js'

const pageQuerySchema = z
  .object({ from: z.string(), before: z.string(), last: wholeNumber, limit: wholeNumber })
  .partial()
  .refine(
    ({ from, last }) => from === undefined || last === undefined,
    'pass either from or last, but not both',
  )

export function readRoutes(app: FastifyInstance, { channels }: HttpContext): void {
  app.get<ChannelRoute>(
    '/v1/channels/:channel/messages',
    async ({ params: { channel }, query, caller }, reply) => {
      authorize(caller, 'subscribe', channel)
      const { from, last, before, limit } = check(pageQuerySchema, query, 'query')
      const page = await channels.history(channel, {
        from: last === undefined ? from : { last },
        before,
        limit,
      })
      return reply.type('application/json').send(pageJson(page))
    },
  )
}
