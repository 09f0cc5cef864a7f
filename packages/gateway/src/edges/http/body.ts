import { isUtf8 } from 'node:buffer'
import { TidewireError } from '@tidewire/protocol'
import type { FastifyRequest } from 'fastify'

const utf8 = new TextDecoder()

export const bodyOf = (request: FastifyRequest): Buffer =>
  (request.body as Buffer | undefined) ?? Buffer.alloc(0)

export function assertUtf8(body: Buffer): void {
  if (!isUtf8(body))
    throw new TidewireError(
      'invalid_request',
      'The body is not UTF-8. Send bytes as application/octet-stream.',
    )
}

/** Drops a byte-order mark. */
export function textOf(body: Buffer): string {
  assertUtf8(body)
  return utf8.decode(body)
}

export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text)
  } catch (error) {
    throw new TidewireError('invalid_request', `${what} is not JSON: ${(error as Error).message}.`)
  }
}
