import { TidewireError } from '@tidewire/protocol'
import type { Payload } from '@tidewire/protocol/internal'

export interface PayloadLimits {
  maxMessageBytes: number
  maxJsonDepth: number
}

export function assertWithinLimits(payload: Payload, { maxMessageBytes, maxJsonDepth }: PayloadLimits): void {
  const bytes = Buffer.byteLength(payload)
  if (bytes > maxMessageBytes) {
    const message = `The message is ${bytes} bytes, and the limit is ${maxMessageBytes} (limits.maxMessageBytes).`
    throw new TidewireError('too_large', message)
  }
  if (typeof payload === 'string' && nestsDeeper(payload, maxJsonDepth)) {
    throw new TidewireError(
      'too_large',
      `The message nests deeper than ${maxJsonDepth} levels (limits.maxJsonDepth).`,
    )
  }
}

/** Subscribers' parsers may recurse, so one deep message could stop them all. */
function nestsDeeper(json: string, limit: number): boolean {
  if (json.length <= 2 * limit) return false
  let depth = 0
  let inString = false
  for (let i = 0; i < json.length; i++) {
    const char = json[i]
    if (char === '"') inString = !inString
    else if (inString) i += char === '\\' ? 1 : 0
    else if (char === '}' || char === ']') depth--
    else if ((char === '{' || char === '[') && ++depth > limit) return true
  }
  return false
}
