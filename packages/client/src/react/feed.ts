import { TidewireError, type From, type Gap, type Message } from '@tidewire/protocol'
import { quote } from '@tidewire/protocol/internal'
import type { Client, Subscription } from '../types.js'
import type { GapRecovery, SubscriptionState, UseSubscriptionOptions } from './types.js'

/** A client, or the `subscribe` of `configure`, which does not tell its connection's state. */
export type Source = Pick<Client, 'subscribe'> & Partial<Pick<Client, 'on'>>

type Latest<T, S> = { readonly current: UseSubscriptionOptions<T, S> }

/**
 * One hook's state for one channel, as an external store. React may stop and run it many times (StrictMode,
 * `<Activity>`, a hot reload), so the state and the point that it was reduced to are kept together here.
 */
export class Feed<T, S> {
  readonly #source: Source
  readonly #channel: string | null
  readonly #listeners = new Set<() => void>()
  readonly #first: SubscriptionState<S>
  #state: SubscriptionState<S>
  #from: From | undefined
  #mustExist: boolean | undefined

  constructor(source: Source, channel: string | null, options: UseSubscriptionOptions<T, S>) {
    this.#source = source
    this.#channel = channel
    this.#from = options.from
    this.#mustExist = options.mustExist
    const status = channel === null ? 'idle' : 'connecting'
    this.#state = this.#first = { data: options.initial as S, status, error: undefined }
  }

  readonly getState = (): SubscriptionState<S> => this.#state

  /** What a server renders, and hydration must match. */
  readonly getFirstState = (): SubscriptionState<S> => this.#first

  readonly listen = (listener: () => void): (() => void) => {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Subscribes, until the returned function is called. */
  run(latest: Latest<T, S>): (() => void) | undefined {
    if (this.#channel === null || this.#state.status === 'ended') return undefined
    const controller = new AbortController()
    const { signal } = controller
    this.#update({ status: 'connecting', error: undefined })
    const subscription = this.#source.subscribe<T>(this.#channel, {
      from: this.#from,
      mustExist: this.#mustExist,
      signal,
      onGap: (gap: Gap) => this.#crossGap(gap, latest, signal),
    })
    const unlisten = this.#source.on?.('state', (state) => {
      const { status } = this.#state
      if (status === 'live' && state === 'reconnecting') this.#update({ status: 'reconnecting' })
      if (status === 'reconnecting' && state === 'connected') this.#update({ status: 'live' })
    })
    this.#follow(subscription, latest, signal).catch((error: Error) => {
      if (!signal.aborted) this.#update({ status: 'error', error })
    })
    return () => {
      unlisten?.()
      controller.abort()
    }
  }

  async #follow(subscription: Subscription<T>, latest: Latest<T, S>, signal: AbortSignal): Promise<void> {
    // The loop reports the same failure, and takes a closed client for none.
    const ready = await subscription.ready.then(
      () => true,
      () => false,
    )
    if (signal.aborted) return
    if (ready) {
      this.#from = subscription.cursor
      this.#mustExist = false
      this.#update({ status: 'live' })
    }
    for await (const batch of subscription.batches()) {
      if (signal.aborted) return
      this.#reduce(batch, latest.current)
    }
    if (!signal.aborted) this.#update({ status: subscription.ended ? 'ended' : 'idle' })
  }

  #reduce(batch: Message<T>[], { reduce }: UseSubscriptionOptions<T, S>): void {
    let { data } = this.#state
    try {
      for (const message of batch) {
        data = reduce ? reduce(data, message) : (message.data as unknown as S)
        this.#from = message.cursor
      }
    } finally {
      this.#update({ data })
    }
  }

  async #crossGap(gap: Gap, latest: Latest<T, S>, signal: AbortSignal): Promise<{ from: From }> {
    const { onGap } = latest.current
    if (!onGap) {
      const message = `${quote(gap.channel)} has a gap (${gap.reason}). Pass onGap to useSubscription to recover and go on.`
      throw new TidewireError('gap', message, { gap })
    }
    const recovery = (await onGap(gap)) as GapRecovery<S> | undefined
    const from = recovery?.from ?? gap.cursor
    if (!signal.aborted) {
      this.#from = from
      if (recovery?.data !== undefined) this.#update({ data: recovery.data })
    }
    return { from }
  }

  #update(change: Partial<SubscriptionState<S>>): void {
    const old = this.#state
    const next = { ...old, ...change }
    if (Object.is(next.data, old.data) && next.status === old.status && next.error === old.error) return
    this.#state = next
    for (const listener of this.#listeners) listener()
  }
}
