/** Limits that hold on every gateway. */
export const LIMITS = {
  channelBytes: 255,
  cursorLength: 80,
  idempotencyKeyLength: 255,
  /** The largest `n` in `{ last: n }`. */
  last: 10_000,
  /** Messages in one page of history. */
  page: 1000,
} as const

/** Limits that an operator may change. */
export const DEFAULT_LIMITS = {
  maxMessageBytes: 1_048_576,
  maxRequestBytes: 8_388_608,
  maxBatchMessages: 1000,
  maxJsonDepth: 128,
  maxSubscriptionsPerConnection: 1000,
  idempotencyWindowSeconds: 300,
} as const
