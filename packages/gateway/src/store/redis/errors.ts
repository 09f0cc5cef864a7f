import { TidewireError, type Outcome } from '@tidewire/protocol'

/** Whether Redis answered with an error, as opposed to not answering. */
export const isRefusal = (error: unknown): error is Error =>
  error instanceof Error && error.name === 'ReplyError'

/** For an error that a script caught, and reported in its reply. */
export const refusalOf = (message: string): Error => Object.assign(new Error(message), { name: 'ReplyError' })

/** What a caller is told of a failed command. It names no host, because it reaches browsers. */
export function storeError(cause: unknown, outcome?: Outcome): TidewireError {
  const code = isRefusal(cause) ? cause.message.split(' ')[0] : undefined
  if (code === 'FOREIGNKEY' || code === 'WRONGTYPE') {
    const message =
      "The channel's key in Redis was not written by this version of Tidewire. Use another keyPrefix, or upgrade."
    return new TidewireError('internal', message, { cause, outcome, retryable: false })
  }
  const why =
    code === 'OOM'
      ? 'is out of memory (maxmemory)'
      : code
        ? `refused the command (${code})`
        : 'cannot be reached'
  return new TidewireError('unavailable', `Redis ${why}. Try again shortly.`, { cause, outcome })
}
