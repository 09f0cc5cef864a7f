import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freePort } from './ports.js'
import { startCli } from './process.js'

/** Starts `tidewire serve` on a free port. `redis` is a URL, and `config` is what its config file holds. */
export async function startGateway({ port, redis, config = {}, args = [], env } = {}) {
  port ??= await freePort()
  const dir = mkdtempSync(join(tmpdir(), 'tidewire-gateway-'))
  const file = join(dir, 'tidewire.json')
  writeFileSync(file, JSON.stringify(config))
  const argv = ['serve', '--port', `${port}`, '--config', file, ...(redis ? ['--redis', redis] : []), ...args]

  let command
  async function launch() {
    command = startCli(argv, { env })
    await command.printed(/listening on/)
  }
  await launch()

  return {
    port,
    url: `http://127.0.0.1:${port}`,
    pid: () => command.child.pid,
    log: () => command.output.stdout + command.output.stderr,
    /** SIGKILL by default. Resolves to `{ status, stdout, stderr }`. */
    kill: (signal) => command.kill(signal),
    /** Kills it if it is running, and starts it again on the same port. */
    async restart() {
      await command.kill()
      await launch()
    },
    async stop() {
      await command.kill()
      rmSync(dir, { recursive: true, force: true })
    },
  }
}
