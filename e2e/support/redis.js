import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { freePort } from './ports.js'

const running = new Set()
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')))

function launch(args) {
  const child = spawn(process.env.REDIS_SERVER ?? 'redis-server', args, { stdio: ['ignore', 'pipe', 'pipe'] })
  running.add(child.once('exit', () => running.delete(child)))
  return new Promise((resolve, reject) => {
    let log = ''
    const read = (text) => {
      log = (log + text).slice(-4000)
      if (/ready to accept connections|\+monitor master/i.test(log)) resolve(child)
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    child.on('error', reject).on('exit', () => reject(new Error(`redis-server did not start:\n${log}`)))
  })
}

/** Starts a `redis-server` of its own on a free port. `client` is a connection for the test's commands. */
export async function startRedis({ port, args = [], password, config } = {}) {
  port ??= await freePort()
  const dir = mkdtempSync(join(tmpdir(), 'tidewire-redis-'))
  const argv = ['--port', `${port}`, '--bind', '127.0.0.1', '--dir', dir, '--save', '', ...args]
  if (config) {
    writeFileSync(join(dir, 'redis.conf'), config)
    argv.unshift(join(dir, 'redis.conf'))
  }
  if (password) argv.push('--requirepass', password)
  let child = await launch(argv)
  const client = new Redis({
    port,
    host: '127.0.0.1',
    password,
    protocol: 2,
    lazyConnect: true,
    retryStrategy: () => 20,
    maxRetriesPerRequest: 200,
  })
  client.on('error', () => {})

  async function kill() {
    if (running.has(child)) await Promise.all([once(child, 'exit'), child.kill('SIGKILL')])
  }
  return {
    port,
    dir,
    url: `redis://${password ? `:${password}@` : ''}127.0.0.1:${port}`,
    client,
    kill,
    signal: (name) => child.kill(name),
    /** Starts it again, from the last snapshot if one was saved. */
    async restart() {
      await kill()
      child = await launch(argv)
    },
    async stop() {
      client.disconnect()
      await kill()
      rmSync(dir, { recursive: true, force: true })
    },
  }
}
