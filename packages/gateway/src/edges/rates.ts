import { TidewireError } from '@tidewire/protocol'
import type { Runtime } from '@tidewire/protocol/internal'
import { FULL_ACCESS, type Caller } from '../auth/grants.js'

/** A bucket holds this many seconds' worth. */
const BURST_SECONDS = 10
const MAX_BUCKETS_PER_GENERATION = 100_000

interface Bucket {
  tokens: number
  at: number
}

/** A token bucket for each user. Every edge draws on the same ones, so changing transport gains nothing. */
export class Rate {
  readonly #what: 'publishes' | 'subscribes'
  readonly #perSecond: number
  readonly #runtime: Runtime
  // A bucket that went unused for a whole generation is full, and so can be forgotten without a sweep.
  #young = new Map<string, Bucket>()
  #old = new Map<string, Bucket>()
  #youngSince = -Infinity

  constructor(what: 'publishes' | 'subscribes', perSecond: number, runtime: Runtime) {
    this.#what = what
    this.#perSecond = perSecond
    this.#runtime = runtime
  }

  /** Takes all of `count` from the caller's allowance, or takes none and throws `rate_limited`. */
  take(caller: Caller, address: string | undefined, count = 1): void {
    if (caller === FULL_ACCESS) return
    const burst = this.#perSecond * BURST_SECONDS
    const bucket = this.#refill(caller.sub ? `sub ${caller.sub}` : `address ${address}`, burst)
    if (count <= bucket.tokens) return void (bucket.tokens -= count)

    const retryable = count <= burst
    const advice = retryable ? 'Slow down.' : `Split this batch of ${count}.`
    throw new TidewireError(
      // The client splits a batch that is too large by itself.
      retryable ? 'rate_limited' : 'too_large',
      `A user may make ${this.#perSecond} ${this.#what} a second, and ${burst} at once (limits.${this.#what}PerSecond). ${advice}`,
      { retryable, outcome: this.#what === 'publishes' ? 'not-stored' : undefined },
    )
  }

  #refill(key: string, burst: number): Bucket {
    const now = this.#runtime.now()
    if (now - this.#youngSince >= BURST_SECONDS * 1000 || this.#young.size >= MAX_BUCKETS_PER_GENERATION) {
      this.#old = this.#young
      this.#young = new Map()
      this.#youngSince = now
    }
    const bucket = this.#young.get(key) ?? this.#old.get(key) ?? { tokens: burst, at: now }
    // The clock can be set back.
    const earned = (Math.max(0, now - bucket.at) * this.#perSecond) / 1000
    bucket.tokens = Math.min(burst, bucket.tokens + earned)
    bucket.at = now
    this.#young.set(key, bucket)
    return bucket
  }
}
