import { TidewireError, type ErrorBody } from '@tidewire/protocol'
import { errorFromBody } from '@tidewire/protocol/internal'
import type { Command } from 'commander'
import { CommandError, messageOf } from './failure.js'
import { variable } from './settings.js'

export interface RemoteFlags {
  url?: string
  token?: string
}

export interface Call {
  method?: string
  /** JSON text. */
  body?: string
  /** An idempotency key. */
  key?: string
}

const DEFAULT_URL = 'http://127.0.0.1:8080'
const REQUEST_TIMEOUT_MS = 15_000

export const withRemoteOptions = (command: Command) =>
  command
    .option('--url <url>', `the gateway; default ${DEFAULT_URL} (TIDEWIRE_URL)`)
    .option('--token <token>', 'a JWT or an API key (TIDEWIRE_TOKEN, then TIDEWIRE_API_KEY)')

/** The gateway that a command talks to. Unlike the SDK, it sends JSON text as it is given. */
export class Remote {
  readonly url: string
  readonly token: string | undefined
  /** Until a gateway has answered, a failure more likely means a wrong address than an outage. */
  #hasAnswered = false

  constructor({ url = variable('URL') ?? DEFAULT_URL, token }: RemoteFlags) {
    // Neither value is shown, as either may hold a secret.
    if (!/^https?:\/\/[^@?#]+$/i.test(url) || !URL.canParse(url)) {
      throw new CommandError(`--url or TIDEWIRE_URL must look like ${DEFAULT_URL}, with no user or query.`)
    }
    this.url = url.replace(/\/+$/, '')
    this.token = token?.trim() ?? variable('TOKEN') ?? variable('API_KEY')
    if (/[^ -~]/.test(this.token ?? '')) {
      throw new CommandError('The token must be one line of ASCII. Check --token or TIDEWIRE_TOKEN.')
    }
  }

  /** Makes one attempt. The reply must have the field `expected`, unless that is `null`. */
  async request<T>(path: string, expected: (keyof T & string) | null, call: Call = {}): Promise<T> {
    const { method = 'GET', body, key } = call
    let response: Response
    let text: string
    try {
      response = await fetch(this.url + path, {
        method,
        headers: {
          ...(this.token && { authorization: `Bearer ${this.token}` }),
          ...(body && { 'content-type': 'application/json' }),
          ...(key && { 'idempotency-key': key }),
        },
        body,
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      })
      text = await response.text()
    } catch (error) {
      throw this.#unreachable(((error as Error).cause ?? error) as NodeJS.ErrnoException)
    }
    const reply = parseReply(text)
    if (response.ok && (expected === null || expected in reply)) {
      this.#hasAnswered = true
      return reply as T
    }
    if (reply.error?.code && reply.error.message) {
      this.#hasAnswered = true
      const error = errorFromBody(reply.error)
      throw response.status < 500 ? errorFromBody({ outcome: 'not-stored', ...reply.error }) : error
    }
    throw this.#foreignReply(response.status)
  }

  #unreachable(cause: NodeJS.ErrnoException): TidewireError {
    const neverSent = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E\w+UNREACH|ERR_(SSL|TLS))|CERT/.test(
      cause.code ?? '',
    )
    const why = typeof cause.code === 'string' ? cause.code : messageOf(cause)
    return new TidewireError(
      neverSent && !this.#hasAnswered ? 'unreachable' : 'unavailable',
      `Cannot reach a gateway at ${this.url} (${why}). Start one with "tidewire serve", or set --url.`,
      { outcome: neverSent ? 'not-stored' : 'unknown' },
    )
  }

  /** An answer from a proxy, or from some other server. */
  #foreignReply(status: number): TidewireError {
    return new TidewireError(
      status === 413 ? 'too_large' : status >= 500 ? 'unavailable' : 'unreachable',
      `${this.url} answered HTTP ${status}, but not as a Tidewire gateway. Check --url, and any proxy in between.`,
      { outcome: status < 500 ? 'not-stored' : 'unknown' },
    )
  }
}

function parseReply(text: string): { error?: ErrorBody } {
  try {
    return Object(JSON.parse(text)) as object
  } catch {
    return {}
  }
}
