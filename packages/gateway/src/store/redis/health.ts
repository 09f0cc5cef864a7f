import { TidewireError } from '@tidewire/protocol'
import type { Logger } from '../../logger.js'
import type { Connection } from './connect.js'

const PING_MS = 1000

/** Opens the store's connections, and logs one line when Redis is lost and one when it is back. */
export class Health {
  readonly #connections: Connection[]
  readonly #logger: Logger
  #lost = false
  #pings: NodeJS.Timeout | undefined

  constructor(connections: Connection[], logger: Logger) {
    this.#connections = connections
    this.#logger = logger
  }

  get ready(): boolean {
    return this.#connections.every((connection) => connection.status === 'ready')
  }

  /** Throws on what waiting cannot mend. A Redis that is merely down is waited for in the background. */
  async open(commands: Connection): Promise<void> {
    let fatal: TidewireError | undefined
    let opening = true
    for (const connection of this.#connections) {
      connection.on('ready', () => this.#found())
      connection.on('error', (error: Error) => {
        if (opening) fatal ??= misconfiguration(error)
        if (!fatal) this.#lose(error.message)
      })
      connection.on('reconnecting', () => opening || this.#lose('the connection closed'))
    }
    await Promise.allSettled(this.#connections.map((connection) => connection.connect()))
    opening = false
    if (fatal) throw fatal
    // Silence is noticed only while a reply is owed.
    this.#pings = setInterval(() => void commands.ping().catch(() => {}), PING_MS)
  }

  close(): void {
    clearInterval(this.#pings)
    this.#lost = true
    for (const connection of this.#connections) connection.disconnect()
  }

  #lose(reason: string): void {
    if (!this.#lost)
      this.#logger.warn({ reason }, 'Redis cannot be reached; publishes are refused until it is back')
    this.#lost = true
  }

  #found(): void {
    if (!this.#lost || !this.ready) return
    this.#lost = false
    this.#logger.warn({}, 'Redis is back')
  }
}

function misconfiguration({ message }: Error): TidewireError | undefined {
  if (/^(WRONGPASS|NOAUTH)/.test(message)) {
    const what = message.startsWith('NOAUTH') ? 'needs a password' : 'refused the user name or password'
    return new TidewireError(
      'unauthorized',
      `Redis ${what}. Put the right one in the URL: redis://:PASSWORD@host:port.`,
    )
  }
  if (message.includes('DB index is out of range')) {
    return new TidewireError(
      'invalid_request',
      'Redis has no database with the number in the URL. Use a lower one.',
    )
  }
  return undefined
}
