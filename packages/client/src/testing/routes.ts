import { LIMITS, TidewireError } from '@tidewire/protocol'
import type { ErrorBody, JsonPage, Published, Result } from '@tidewire/protocol'
import { http, HttpResponse, type HttpResponseResolver, type RequestHandler } from 'msw'
import { invalid } from '../options.js'
import { decodeBase64 } from '../platform/node.js'
import type { ChannelLog } from './channel-log.js'
import { refusalOf, type Hub } from './hub.js'
import { poll, type PollBody } from './poll.js'

interface BatchBody {
  messages: { channel: string; data: unknown; encoding?: 'base64'; idempotencyKey?: string }[]
}

const DEFAULT_PAGE = 100
const STATUSES: Record<string, number> = { not_found: 404, channel_ended: 409, too_large: 413 }

export function routeHandlers(hub: Hub, baseUrl: string): RequestHandler[] {
  /** An answer of `undefined` is a network error. */
  const route =
    (answer: (request: Request, channel: string) => unknown): HttpResponseResolver<{ channel: string }> =>
    async ({ request, params }) => {
      try {
        const body = hub.online ? await answer(request, params.channel) : undefined
        return body ? HttpResponse.json(body) : HttpResponse.error()
      } catch (cause) {
        const error = refusalOf(cause)
        return HttpResponse.json({ error }, { status: STATUSES[error.code] ?? 400 })
      }
    }
  const channelUrl = `${baseUrl}/v1/channels/:channel`

  return [
    http.post(
      `${channelUrl}/messages`,
      route(async (request, channel) => {
        const data = await dataOf(request)
        return hub.log(channel).append(data, { idempotencyKey: keyOf(request) })
      }),
    ),
    http.post(
      `${baseUrl}/v1/publish`,
      route(async (request) => ({
        results: publishBatch(hub, await listBody<BatchBody>(request, 'messages'), keyOf(request)),
      })),
    ),
    http.post(
      `${channelUrl}/end`,
      route((_, channel) => hub.log(channel).end()),
    ),
    http.get(
      `${channelUrl}/messages`,
      route((request, channel) => readPage(hub.log(channel), new URL(request.url).searchParams)),
    ),
    http.post(
      `${baseUrl}/v1/poll`,
      route(async (request) => {
        const body = await listBody<PollBody>(request, 'subscriptions')
        const results = hub.online ? await poll(hub, body, request) : undefined
        return results && { results }
      }),
    ),
  ]
}

const keyOf = (request: Request) => request.headers.get('idempotency-key') ?? undefined

const jsonOf = (request: Request): Promise<unknown> =>
  request.json().catch((cause: unknown) => {
    throw new TidewireError('invalid_request', `The body must be JSON: ${String(cause)}`)
  })

async function listBody<Body>(request: Request, field: keyof Body & string): Promise<Body> {
  const body = (await jsonOf(request)) as Body | null
  if (!Array.isArray(body?.[field])) throw invalid(`${field} must be an array`, body?.[field])
  return body
}

function dataOf(request: Request): Promise<unknown> {
  const type = request.headers.get('content-type')?.toLowerCase()
  if (type?.startsWith('text/plain')) return request.text()
  return type?.startsWith('application/octet-stream') ? request.arrayBuffer() : jsonOf(request)
}

function publishBatch(hub: Hub, { messages }: BatchBody, batchKey?: string): Result<Published>[] {
  const refusals = new Map<string, ErrorBody>()
  return messages.map(({ channel, data, encoding, idempotencyKey }, index) => {
    if (!refusals.has(channel)) {
      try {
        return hub.log(channel).append(encoding ? decodeBase64(data as string) : data, {
          idempotencyKey: idempotencyKey ?? (batchKey && `${batchKey}\n${index}`),
        })
      } catch (error) {
        refusals.set(channel, refusalOf(error))
      }
    }
    return { error: refusals.get(channel)! }
  })
}

function readPage(log: ChannelLog, query: URLSearchParams): JsonPage {
  const starts = ['from', 'last', 'before'].filter((name) => query.has(name))
  if (starts.length > 1) throw invalid('Use only one of from, last and before', starts.join(' and '))
  const last = query.get('last')
  const limit = Number(query.get('limit') ?? Math.min(LIMITS.page, Math.max(DEFAULT_PAGE, Number(last))))
  if (!Number.isInteger(limit) || limit < 1 || limit > LIMITS.page) {
    throw invalid(`limit must be a whole number from 1 to ${LIMITS.page}`, query.get('limit'))
  }
  const before = query.get('before')
  if (before !== null) return log.before(before, limit)
  return log.after(log.start(query.get('from') ?? { last: Number(last ?? limit) }), limit)
}
