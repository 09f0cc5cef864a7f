import { quote } from '@tidewire/protocol/internal'
import type { Command } from 'commander'
import { CommandError } from './failure.js'
import { configOption, loadSettings, variable, type SettingFlags } from './settings.js'

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent']

export function defineServe(program: Command): void {
  program
    .command('serve')
    .description('run a gateway')
    .option('--port <port>', 'default 8080; 0 picks a free one (TIDEWIRE_PORT)')
    .option('--host <host>', 'default 127.0.0.1; other than loopback needs auth (TIDEWIRE_HOST)')
    .option('--redis <url>', 'without it, messages are kept in memory (TIDEWIRE_REDIS)')
    .addOption(configOption())
    .option('--log-level <level>', `${LOG_LEVELS.join(', ')}; default info (TIDEWIRE_LOG_LEVEL)`)
    .addHelpText(
      'after',
      `
Auth comes from the config file, or from TIDEWIRE_API_KEY, TIDEWIRE_JWT_SECRET,
or TIDEWIRE_JWKS_URL with TIDEWIRE_JWT_AUDIENCE.
A flag beats its variable, which beats the config file.`,
    )
    .action(serve)
}

function listenFailure(error: unknown, host: string, port: number): unknown {
  const otherPort = 'choose another with --port or TIDEWIRE_PORT.'
  switch ((error as NodeJS.ErrnoException).code) {
    case 'EADDRINUSE':
      return new CommandError(`Port ${port} on ${host} is in use. Stop what is using it, or ${otherPort}`)
    case 'EACCES':
      return new CommandError(`This user may not listen on port ${port}. Allow it, or ${otherPort}`)
    case 'EADDRNOTAVAIL':
    case 'ENOTFOUND':
    case 'EAI_AGAIN':
      return new CommandError(
        `${quote(host)} is no address of this machine. Try --host 127.0.0.1 or 0.0.0.0.`,
      )
    default:
      return error
  }
}

/** Resolves at the first SIGTERM or SIGINT. A second one finds no listener, and ends the process at once. */
function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals) => {
      process.off('SIGTERM', stop).off('SIGINT', stop)
      resolve(signal)
    }
    process.on('SIGTERM', stop).on('SIGINT', stop)
  })
}

async function serve(flags: SettingFlags & { logLevel?: string }): Promise<void> {
  const { port, host, options } = loadSettings(flags)
  const level = flags.logLevel ?? variable('LOG_LEVEL') ?? 'info'
  if (!LOG_LEVELS.includes(level)) {
    throw new CommandError(`The log level must be one of ${LOG_LEVELS.join(', ')}, but got ${quote(level)}.`)
  }
  // Loaded late, so that the other commands start quickly.
  const [{ createGateway }, { pino }] = await Promise.all([import('../index.js'), import('pino')])
  const logger = pino({ level })
  const gateway = await createGateway({ ...options, logger })
  const { url } = await gateway.listen({ port, host }).catch((error: unknown) => {
    throw listenFailure(error, host, port)
  })
  const stopped = stopSignal()

  // The address is shown at every log level: with `--port 0` there is no other way to learn it.
  const listening = `Tidewire is listening on ${url}`
  if (process.stdout.isTTY) console.log(listening)
  else logger.child({}, { level: 'info' }).info({ url }, listening)

  logger.info({ signal: await stopped }, 'Shutting down')
  await gateway.close()
}
