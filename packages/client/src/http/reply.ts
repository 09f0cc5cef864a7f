import { TidewireError, type ErrorBody, type ErrorCode } from '@tidewire/protocol'
import { errorFromBody, quote } from '@tidewire/protocol/internal'
import type { HttpReply } from './http.js'

/** For replies that come from a proxy, or from some other server. */
const CODES: Record<number, ErrorCode> = {
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not_found',
  408: 'timeout',
  413: 'too_large',
  429: 'rate_limited',
}

/**
 * Returns the JSON of a reply that `fits`, and throws the error that any other stands for. `retryable`
 * overrules the status of a reply that is not a gateway's.
 */
export function parseReply<T>(
  { status, body }: HttpReply,
  fits: (json: Partial<T>) => boolean,
  retryable?: boolean,
): T {
  const json = parseObject(body) as Partial<T> & { error?: Partial<ErrorBody> }
  if (status === 200 && fits(json)) return json as T
  const outcome = status >= 300 && status < 500 ? 'not-stored' : 'unknown'
  if (typeof json.error?.code === 'string' && typeof json.error.retryable === 'boolean') {
    throw errorFromBody({ outcome, ...(json.error as ErrorBody) })
  }
  throw new TidewireError(
    CODES[status] ?? (status >= 500 ? 'unavailable' : 'invalid_request'),
    `Got HTTP ${status} from something other than a Tidewire gateway: ${quote(body)}. Check url, and any proxy on the way.`,
    { outcome, retryable },
  )
}

function parseObject(text: string): object {
  try {
    return Object(JSON.parse(text)) as object
  } catch {
    return {}
  }
}
