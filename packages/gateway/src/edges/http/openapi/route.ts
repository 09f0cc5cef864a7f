import type { FastifyInstance } from 'fastify'
import { createDocument } from './document.js'

export function openApiRoute(app: FastifyInstance): void {
  let json: string | undefined
  app.get('/openapi.json', (_, reply) =>
    reply.type('application/json').send((json ??= JSON.stringify(createDocument()))),
  )
}
