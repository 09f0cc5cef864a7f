import type { Failure, PullReply, PullRequest, SettleReply, TidewireError } from '@tidewire/protocol'
import { channelPath, type HttpApi } from '../http/api.js'

/** The most messages in one pull, and receipts in one request. */
export const BATCH = 1000
const PULL_MARGIN_MS = 10_000

/** One group's routes. Each call is one attempt. */
export class GroupApi {
  readonly #api: HttpApi
  readonly #path: string
  readonly #stopped = new AbortController()

  constructor(api: HttpApi, channel: string, group: string) {
    this.#api = api
    this.#path = `${channelPath(channel)}/groups/${encodeURIComponent(group)}`
  }

  pull(request: PullRequest, signal: AbortSignal): Promise<PullReply> {
    return this.#api.attempt<PullReply>(
      this.#post('pull', request),
      (json) => Array.isArray(json.messages) && typeof json.cursor === 'string',
      1000 * (request.wait ?? 0) + PULL_MARGIN_MS,
      signal,
    )
  }

  ack(receipts: string[]): Promise<Partial<SettleReply>> {
    return this.#settle('ack', { receipts }, receipts)
  }

  nack(failures: Failure[]): Promise<Partial<SettleReply>> {
    const receipts = failures.map(({ receipt }) => receipt)
    return this.#settle('nack', { failures }, receipts)
  }

  extend(receipts: string[], timeoutMs: number): Promise<Partial<SettleReply>> {
    return this.#settle('extend', { receipts }, receipts, timeoutMs)
  }

  release(consumer: string): Promise<unknown> {
    return this.#api.attempt(this.#post('release', { consumer }), () => true, undefined, this.#stopped.signal)
  }

  /** Fails every call but `pull`, which has a signal of its own. */
  stop(): void {
    this.#stopped.abort()
  }

  async #settle(route: string, body: object, receipts: string[], timeoutMs?: number) {
    const fits = (json: Partial<SettleReply>) => Array.isArray(json.stale)
    try {
      return await this.#api.attempt(this.#post(route, body), fits, timeoutMs, this.#stopped.signal)
    } catch (error) {
      // Only a pull can tell a deleted group from a wiped one. Either way, nothing is held.
      if ((error as TidewireError).code === 'not_found') return { stale: receipts }
      throw error
    }
  }

  #post(route: string, body: object) {
    const headers = { 'content-type': 'application/json' }
    return { method: 'POST' as const, path: `${this.#path}/${route}`, headers, body: JSON.stringify(body) }
  }
}
