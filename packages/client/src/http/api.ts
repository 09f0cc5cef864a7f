import { TidewireError } from '@tidewire/protocol'
import { backoffMs, type Runtime } from '@tidewire/protocol/internal'
import { Timer } from '../timer.js'
import type { Token } from '../types.js'
import type { Http, HttpExchange, HttpReply, HttpRequest } from './http.js'
import { parseReply } from './reply.js'
import { TokenCache } from './token-cache.js'

const ATTEMPT_TIMEOUT_MS = 10_000
/** A large request gets the time that it needs on a link of about 1 Mbit/s. */
const SLOW_BYTES_PER_MS = 100
const READ_TIMEOUT_MS = 30_000

type Fits<T> = (json: Partial<T>) => boolean
type Fail = (error: TidewireError) => void

export const channelPath = (channel: string): string => `/v1/channels/${encodeURIComponent(channel)}`

/** Calls the gateway's routes, with a token and a time limit. */
export class HttpApi {
  readonly #runtime: Runtime
  readonly #http: Http
  readonly #tokens: TokenCache
  readonly #exchanges = new Set<Fail>()
  readonly #reads = new Set<Fail>()
  #reading = true
  #closed = false

  constructor(runtime: Runtime, http: Http, token: Token | undefined) {
    this.#runtime = runtime
    this.#http = http
    this.#tokens = new TokenCache(runtime, token)
  }

  /** Makes one attempt, which includes a second token if the first is refused. */
  async attempt<T>(
    request: HttpRequest,
    fits: Fits<T>,
    timeoutMs = ATTEMPT_TIMEOUT_MS,
    signal?: AbortSignal,
  ): Promise<T> {
    const token = this.#tokens.get()
    let reply = await this.#exchange(request, await token, timeoutMs, signal)
    if (reply.status === 401 && this.#tokens.renewable && !this.#closed) {
      this.#tokens.forget(token)
      reply = await this.#exchange(request, await this.#tokens.get(), timeoutMs, signal)
    }
    return parseReply(reply, fits)
  }

  /** Gets `path`, and retries passing failures until its time is up. */
  read<T>(path: string, fits: Fits<T>): Promise<T> {
    if (!this.#reading) return Promise.reject(closed())
    return new Promise((resolve, reject) => {
      const deadline = new Timer(this.#runtime)
      const retry = new Timer(this.#runtime)
      let lastError: TidewireError | undefined
      const finish = () => {
        deadline.clear()
        retry.clear()
        this.#reads.delete(fail)
      }
      const fail: Fail = ({ code, message, retryable, cause }) => {
        finish()
        // Made anew, because a read has no `outcome`.
        reject(new TidewireError(code, message, { retryable, cause }))
      }
      const run = (attempts: number) => {
        // A large page on a slow link looks like silence, so later attempts wait longer.
        const timeoutMs = ATTEMPT_TIMEOUT_MS * Math.min(attempts, 2)
        this.attempt({ method: 'GET', path, headers: {} }, fits, timeoutMs).then(
          (json) => {
            finish()
            resolve(json)
          },
          (error: TidewireError) => {
            if (!error.retryable || !deadline.pending) return fail(error)
            lastError = error
            retry.set(backoffMs(this.#runtime, attempts), () => run(attempts + 1))
          },
        )
      }
      this.#reads.add(fail)
      deadline.set(READ_TIMEOUT_MS, () => fail(lastError ?? timedOut(READ_TIMEOUT_MS)))
      run(1)
    })
  }

  forgetToken(): void {
    this.#tokens.forget()
  }

  /** Fails every read, now and from now on. Publishes go on until `close()`. */
  stopReading(): void {
    this.#reading = false
    for (const fail of this.#reads) fail(closed())
  }

  close(): void {
    this.#closed = true
    this.#tokens.abort(closed())
    for (const fail of this.#exchanges) fail(closed())
  }

  #exchange(
    request: HttpRequest,
    token: string | undefined,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      if (this.#closed || signal?.aborted) throw closed()
      const headers = token ? { ...request.headers, authorization: `Bearer ${token}` } : request.headers
      const exchange = this.#start({ ...request, headers })
      const finish = () => {
        cancelTimeout()
        signal?.removeEventListener('abort', abort)
        this.#exchanges.delete(fail)
      }
      const fail: Fail = (error) => {
        finish()
        reject(error)
        exchange.abort()
      }
      const abort = () => fail(closed())
      signal?.addEventListener('abort', abort)
      const allowedMs = timeoutMs + Math.floor((request.body?.length ?? 0) / SLOW_BYTES_PER_MS)
      const cancelTimeout = this.#runtime.after(allowedMs, () => fail(timedOut(allowedMs)))
      this.#exchanges.add(fail)
      exchange.reply.then((reply) => {
        finish()
        resolve(reply)
      }, fail)
    })
  }

  #start(request: HttpRequest): HttpExchange {
    try {
      return this.#http(request)
    } catch (cause) {
      throw new TidewireError('invalid_request', (cause as Error).message, { cause, outcome: 'not-stored' })
    }
  }
}

const closed = () => new TidewireError('closed', 'The client is closed.')
const timedOut = (ms: number) => new TidewireError('timeout', `The gateway gave no answer in ${ms} ms.`)
