import { TidewireError, type Delivery } from '@tidewire/protocol'
import type { Runtime } from '@tidewire/protocol/internal'
import { Timer } from '../timer.js'
import { BATCH, type GroupApi } from './group-api.js'
import type { HandlerContext } from './types.js'

/** However long the leases, a change of policy is noticed this soon. */
const LONGEST_INTERVAL_MS = 1000

/** A worker's hold on one delivery. */
export class Lease {
  readonly delivery: Delivery
  lost?: TidewireError
  /** Made on demand: it costs more than the rest of a delivery, and few handlers look. */
  #controller?: AbortController

  constructor(delivery: Delivery) {
    this.delivery = delivery
  }

  context(): HandlerContext {
    const signal = () => {
      this.#controller ??= new AbortController()
      if (this.lost) this.#controller.abort(this.lost)
      return this.#controller.signal
    }
    return {
      attempt: this.delivery.attempt,
      get signal() {
        return signal()
      },
    }
  }

  lose(reason: TidewireError): void {
    this.lost ??= reason
    this.#controller?.abort(this.lost)
  }
}

/** Keeps a worker's deliveries its own, by extending them together. */
export class Leases {
  ackTimeoutMs = Infinity
  readonly #api: GroupApi
  readonly #onError: (error: TidewireError) => void
  readonly #timer: Timer
  readonly #held = new Set<Lease>()
  #extending = false

  constructor(runtime: Runtime, api: GroupApi, onError: (error: TidewireError) => void) {
    this.#api = api
    this.#onError = onError
    this.#timer = new Timer(runtime)
  }

  /** A lost lease counts until it is dropped, as its handler may still run. */
  get size(): number {
    return this.#held.size
  }

  add(delivery: Delivery): Lease {
    const lease = new Lease(delivery)
    this.#held.add(lease)
    this.#schedule()
    return lease
  }

  drop(lease: Lease): void {
    this.#held.delete(lease)
    if (this.#held.size === 0) this.#timer.clear()
  }

  abandon(): void {
    const reason = new TidewireError('closed', 'The worker stopped before the handler finished.')
    for (const lease of this.#held) {
      this.drop(lease)
      lease.lose(reason)
    }
  }

  #schedule(): void {
    if (this.#held.size === 0 || this.#timer.pending || this.#extending) return
    this.#timer.set(Math.min(this.ackTimeoutMs / 3, LONGEST_INTERVAL_MS), () => void this.#extendAll())
  }

  async #extendAll(): Promise<void> {
    this.#extending = true
    const leases = [...this.#held].filter((lease) => !lease.lost)
    try {
      while (leases.length > 0) await this.#extend(leases.splice(0, BATCH))
    } catch (error) {
      this.#onError(error as TidewireError)
    }
    this.#extending = false
    this.#schedule()
  }

  async #extend(leases: Lease[]): Promise<void> {
    const receipts = leases.map(({ delivery }) => delivery.receipt)
    // A request that hangs is given up while there is still time for another.
    const reply = await this.#api.extend(receipts, Math.max(Math.ceil(this.ackTimeoutMs / 3), 1000))
    this.ackTimeoutMs = reply.ackTimeoutMs ?? this.ackTimeoutMs
    const stale = new Set(reply.stale)
    for (const lease of leases) {
      if (!stale.has(lease.delivery.receipt) || !this.#held.has(lease)) continue
      lease.lose(new TidewireError('timeout', 'The lease ran out, so another worker may get this message.'))
    }
  }
}
