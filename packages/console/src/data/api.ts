import { TidewireError, type ErrorBody } from '@tidewire/protocol'
import { noteReply } from './pace.js'
import { askForToken, gatewayUrl, token } from './session.js'

const TIMEOUT_MS = 10_000

interface Call {
  method?: string
  body?: string
  headers?: Record<string, string>
  signal?: AbortSignal
}

async function readJson(response: Response, signal: AbortSignal | undefined): Promise<unknown> {
  const bytes = await response.arrayBuffer()
  if (signal) noteReply(signal, bytes.byteLength)
  return JSON.parse(new TextDecoder().decode(bytes))
}

/** Calls a route below `/v1`. */
export async function call<Reply>(
  path: string,
  { method, body, headers, signal }: Call = {},
): Promise<Reply> {
  const bearer = token()
  const timeout = AbortSignal.timeout(TIMEOUT_MS)
  const response = await fetch(`${gatewayUrl}/v1${path}`, {
    method,
    body,
    headers: {
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...headers,
    },
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  }).catch((cause: unknown) => {
    throw new TidewireError('unavailable', 'The gateway did not answer.', { cause })
  })
  // A proxy's error page is not JSON.
  const reply = (await readJson(response, signal).catch(() => undefined)) as { error?: ErrorBody } | undefined
  if (response.ok && reply) return reply as Reply
  const {
    code = 'unavailable',
    message = `The answer had status ${response.status}, and was not a gateway's.`,
  } = reply?.error ?? {}
  if (response.status === 401 && bearer === token()) askForToken(bearer && message)
  throw new TidewireError(code, message)
}
