/** What one part of a page may fetch to stay fresh. */
const BYTES_PER_MS = 200
const LONGEST_MS = 30_000

const received = new WeakMap<AbortSignal, number>()

/** Charges a reply to the load that `signal` belongs to. */
export const noteReply = (signal: AbortSignal, bytes: number) =>
  void received.set(signal, (received.get(signal) ?? 0) + bytes)

/** The bytes since this was last asked. */
export function takeReceived(signal: AbortSignal): number {
  const bytes = received.get(signal) ?? 0
  received.delete(signal)
  return bytes
}

/** How long to wait before loading again. */
export const pauseAfter = (bytes: number, everyMs: number) =>
  Math.max(everyMs, Math.min(LONGEST_MS, bytes / BYTES_PER_MS))
