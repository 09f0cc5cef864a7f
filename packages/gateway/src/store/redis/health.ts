import { TidewireError } from '@tidewire/protocol'
import type { Logger } from '../../logger.js'
import { isRefusal } from './errors.js'
import { SILENCE_MS, type Topology } from './topology.js'

const PROBE_MS = 1000
const WARNING_MS = 60_000

/** Knows whether Redis can be used, and logs one line when it is lost and one when it is back. */
export class Health {
  readonly #logger: Logger
  /** What is wrong, by the part that found it. */
  readonly #problems = new Map<object, Error>()
  readonly #warnedAt = new Map<string, number>()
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

  /** Callers see only a refusal's code, so its text is logged. */
  noteRefusal(error: unknown): void {
    if (isRefusal(error))
      this.warn(error.message.split(' ')[0]!, { reason: error.message }, 'Redis refused a command')
  }

  /** Logs once a minute for each `kind`. */
  warn(kind: string, fields: object, message: string): void {
    if (performance.now() < (this.#warnedAt.get(kind) ?? -Infinity) + WARNING_MS) return
    this.#warnedAt.set(kind, performance.now())
    this.#logger.warn(fields, message)
  }

  /** Throws if Redis's ACL keeps scripts away from `key`. */
  async checkRights({ client }: Topology, key: string): Promise<void> {
    await client.eval('return 1', 1, key).catch(({ message }: Error) => {
      if (message.startsWith('NOPERM'))
        throw mistake(`Redis said: ${message}. Let the user run scripts on the keys under keyPrefix.`)
    })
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
  if (message.includes('No such master'))
    return mistake('Sentinel knows no primary of the name in the URL. Check the name.')
  if (/\b(WRONGPASS|NOAUTH)\b/.test(message)) {
    if (message.includes('sentinels'))
      return mistake(
        'Sentinel needs its own password. Add the right one to the URL: ?sentinelPassword=PASSWORD.',
      )
    const what = message.includes('NOAUTH') ? 'needs a password' : 'refused the user name or password'
    return mistake(`Redis ${what}. Put the right one in the URL: redis://:PASSWORD@host:port.`)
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
