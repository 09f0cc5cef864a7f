import type { From, Gap, Message } from '@tidewire/protocol'

/** How to go on after a gap. */
export interface GapRecovery<S> {
  /** Defaults to the gap's cursor. */
  from?: From
  /** Replaces the state: the snapshot that was loaded at `from`. */
  data?: S
}

export interface UseSubscriptionOptions<T, S = T> {
  /** Defaults to `'latest'`. Another value starts again from `initial`; an equal object does not. */
  from?: From
  /** Folds each message into the state. Without it, the state is the latest message's data. */
  reduce?: (state: S, message: Message<T>) => S
  /** The state before the first message. It is read when the subscription starts. */
  initial?: S
  /** Runs at a gap's place in the order, and is awaited. Without it, a gap is an error. */
  onGap?: ((gap: Gap) => GapRecovery<S> | Promise<GapRecovery<S>>) | ((gap: Gap) => void)
  /** Fail with `not_found` if nothing was ever published, or all of it has expired. */
  mustExist?: boolean
}

/** `'idle'`: the channel is `null`, or the client was closed. */
export type SubscriptionStatus = 'idle' | 'connecting' | 'live' | 'reconnecting' | 'ended' | 'error'

export interface SubscriptionState<S> {
  data: S
  status: SubscriptionStatus
  /** Set when `status` is `'error'`: a `TidewireError`, or what `reduce` or `onGap` threw. */
  error: Error | undefined
}
