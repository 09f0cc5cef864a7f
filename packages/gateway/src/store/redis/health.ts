import { TidewireError } from '@tidewire/protocol'
import type { Logger } from '../../logger.js'
import { isRefusal } from './errors.js'
import { SILENCE_MS, type Topology } from './topology.js'

const PROBE_MS = 1000
const REFUSAL_LOG_MS = 60_000

/** Knows whether Redis can be used, and logs one line when it is lost and one when it is back. */
export class Health {
  readonly #logger: Logger
  /** What is wrong, by the part that found it. */
  readonly #problems = new Map<object, Error>()
  readonly #refusalLoggedAt = new Map<string, number>()
  readonly #stops: (() => void)[] = []
  #logging = false

  constructor(logger: Logger) {
    this.#logger = logger
  }

  get ready(): boolean {
    return this.#problems.size === 0
  }

  /** Opens a client, and keeps an eye on it. Throws on what waiting cannot mend; a Redis that is down is waited for. */
  async open({ client }: Topology): Promise<void> {
    let fatal: TidewireError | undefined
    const onError = (error: Error) => {
      fatal ??= misconfiguration(error)
      this.report(client, error)
    }
    // Also what makes a silent link owe a reply, without which its silence is never noticed.
    const probe = async () => {
      if (client.status !== 'ready')
        return this.report(client, this.#problems.get(client) ?? new Error('no connection'))
      try {
        const role = checkServer((await client.hello(2)) as string[], client.isCluster)
        if (role === 'master' || client.isCluster) return this.report(client, undefined)
        this.report(client, new Error('it is a replica, and the URL must lead to the primary'))
        // The name may lead elsewhere by now.
        client.disconnect(true)
      } catch (error) {
        onError(error as Error)
      }
    }
    client.on('error', onError).on('node error', onError)
    client.on('close', () => void probe())
    const timer = setInterval(() => void probe(), PROBE_MS)
    this.#stops.push(() => (clearInterval(timer), client.disconnect()))

    // With Sentinel or Cluster, `connect` does not settle while nothing answers.
    await new Promise((resolve) => {
      const deadline = setTimeout(resolve, SILENCE_MS)
      const finish = () => resolve(clearTimeout(deadline))
      client.connect().then(finish, finish)
    })
    await probe()
    if (fatal) throw fatal
  }

  /** From here on changes are logged, starting with what is wrong now. */
  startLogging(): void {
    this.#logging = true
    const [problem] = this.#problems.values()
    if (problem) this.#logLoss(problem)
  }

  report(source: object, problem: Error | undefined): void {
    const wasReady = this.ready
    if (problem) this.#problems.set(source, problem)
    else this.#problems.delete(source)
    if (!this.#logging || this.ready === wasReady) return
    if (problem) this.#logLoss(problem)
    else this.#logger.warn({}, 'Redis is back')
  }

  /** Callers see only a refusal's code, so its text is logged: once a minute for each code. */
  noteRefusal(error: unknown): void {
    if (!isRefusal(error)) return
    const code = error.message.split(' ')[0]!
    if (performance.now() < (this.#refusalLoggedAt.get(code) ?? -Infinity) + REFUSAL_LOG_MS) return
    this.#refusalLoggedAt.set(code, performance.now())
    this.#logger.warn({ reason: error.message }, 'Redis refused a command')
  }

  close(): void {
    this.#logging = false
    for (const stop of this.#stops) stop()
  }

  #logLoss({ message }: Error): void {
    this.#logger.warn({ reason: message }, 'Redis cannot be used; publishes are refused until it is back')
  }
}

const mistake = (message: string) => new TidewireError('invalid_request', message)

/** Takes the reply to HELLO, and returns the server's role. */
function checkServer(hello: string[], isCluster: boolean): string {
  const field = (name: string) => hello[hello.indexOf(name) + 1]!
  if (parseInt(field('version'), 10) < 7)
    throw mistake(`Redis ${field('version')} is too old. Use Redis 7 or later, or Valkey.`)
  if (field('mode') === 'sentinel')
    throw mistake('That server is a Sentinel. Use redis+sentinel://host:port/name.')
  if (field('mode') === 'cluster' && !isCluster)
    throw mistake('That server is part of a cluster. Use redis+cluster://host:port.')
  return field('role')
}

function misconfiguration(error: Error): TidewireError | undefined {
  if (error instanceof TidewireError) return error
  const { message } = (error as { lastNodeError?: Error }).lastNodeError ?? error
  if (/\b(WRONGPASS|NOAUTH)\b/.test(message)) {
    const what = message.includes('NOAUTH') ? 'needs a password' : 'refused the user name or password'
    return new TidewireError(
      'unauthorized',
      `Redis ${what}. Put the right one in the URL: redis://:PASSWORD@host:port.`,
    )
  }
  if (/unknown command .hello/i.test(message))
    return mistake('Redis before version 6 is too old. Use Redis 7 or later, or Valkey.')
  if (message.includes('DB index is out of range'))
    return mistake('Redis has no database with the number in the URL. Use a lower one.')
  if (message.includes('cluster support disabled'))
    return mistake('That server is not part of a cluster. Use redis://host:port.')
  if (/certificate/i.test(message)) {
    return mistake(
      `Redis's TLS certificate was refused (${message}). For a private authority, add ?ca=FILE to the URL.`,
    )
  }
  return undefined
}
