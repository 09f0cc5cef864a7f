import { pino, type Logger } from 'pino'

/** JSON lines for a collector, or plain ones for a person at a terminal. */
export async function createLogger(level: string): Promise<Logger> {
  if (!process.stdout.isTTY) return pino({ level })
  const { default: pretty } = await import('pino-pretty')
  return pino({ level }, pretty({ sync: true, singleLine: true, ignore: 'hostname' }))
}
