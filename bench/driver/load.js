import { setTimeout as sleep } from 'node:timers/promises'

const FILLER = 'abcdefghij'.repeat(6)

/** About 100 bytes as JSON. `n` counts within a channel, and `at` is when the message was due. */
export const message = (n, at = 0, text = FILLER) => ({ n, at, text })

/** Runs `task(index)` for `count` indexes, with at most `limit` under way. */
export async function pooled(count, limit, task) {
  const indexes = Array(count).keys()
  await Promise.all(
    Array.from({ length: limit }, async () => {
      for (const index of indexes) await task(index)
    }),
  )
}

export const openMany = (count, open) => pooled(count, 50, open)

/**
 * Calls `send(dueAt)` `count` times on a timetable, never waiting for an answer. A delay counts from
 * `dueAt`, so a system cannot hide a stall by holding up the driver.
 */
export async function paced(count, perSecond, send) {
  const begin = performance.now()
  for (let index = 0; index < count; index++) {
    const dueAt = begin + (index * 1000) / perSecond
    while (performance.now() < dueAt) await sleep(1)
    void send(dueAt)
  }
}

/** Returns `send(at)`, which publishes the next numbered message to each of `channels` in turn. */
export function rotation(publish, channels, text) {
  let sent = 0
  return (at) => {
    const index = sent++
    return publish(channels[index % channels.length], message(Math.floor(index / channels.length), at, text))
  }
}

export const channelNames = (prefix, count) =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`)
