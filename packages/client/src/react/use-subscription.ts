import { useContext, useEffect, useMemo, useSyncExternalStore } from 'react'
import { Feed } from './feed.js'
import { SourceContext } from './provider.js'
import type { SubscriptionState, UseSubscriptionOptions } from './types.js'
import { useLatest } from './use-latest.js'

/** Follows `channel` while the component is mounted, and folds its messages into `data`. `null` is off. */
export function useSubscription<T = unknown, S = T>(
  channel: string | null,
  options: UseSubscriptionOptions<T, S> & { initial: S },
): SubscriptionState<S>
export function useSubscription<T = unknown, S = T>(
  channel: string | null,
  options?: UseSubscriptionOptions<T, S | undefined>,
): SubscriptionState<S | undefined>
export function useSubscription<T, S>(
  channel: string | null,
  options: UseSubscriptionOptions<T, S> = {},
): SubscriptionState<S> {
  const source = useContext(SourceContext)
  const latest = useLatest(options)
  // Made while rendering, so that the first render for a new channel already has that channel's state.
  const feed = useMemo(
    () => new Feed(source, channel, options),
    [source, channel, JSON.stringify(options.from ?? 'latest'), Boolean(options.mustExist)],
  )
  useEffect(() => feed.run(latest), [feed, latest])
  return useSyncExternalStore(feed.listen, feed.getState, feed.getFirstState)
}
