import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { findProgram, NGINX } from '../../scripts/programs.js'
import { freePort } from '../support/ports.js'
import { repositoryPath } from '../support/process.js'
import { expect } from '../support/test.js'

export const API_KEY = 'k'.repeat(32)
export const JWT_SECRET = 's'.repeat(32)

const TEMPORARY = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
  (name) => `${name}_temp_path ${name};`,
)

/** deploy/nginx.conf, with nothing changed but its addresses and where it writes. */
function localConfiguration(port, gateways) {
  let text = readFileSync(repositoryPath('deploy/nginx.conf'), 'utf8')
  for (const [shipped, local] of [
    ['listen 8080', `listen 127.0.0.1:${port}`],
    ['gateway-1:8080', `127.0.0.1:${gateways[0].port}`],
    ['gateway-2:8080', `127.0.0.1:${gateways[1].port}`],
    ['/dev/stdout', 'access.log'],
    ['http {', `http { ${TEMPORARY.join(' ')}`],
  ]) {
    expect(text).toContain(shipped)
    text = text.replace(shipped, local)
  }
  return `daemon off; master_process off; pid nginx.pid;\n${text}`
}

/** A Playwright fixture: Redis, two gateways and nginx, as compose.yaml arranges them. */
export async function deployment({ start }, use) {
  const redis = await start.redis()
  const env = { TIDEWIRE_API_KEY: API_KEY, TIDEWIRE_JWT_SECRET: JWT_SECRET }
  const gateways = await Promise.all([1, 2].map(() => start.gateway({ redis: redis.url, env })))
  const port = await freePort()
  const file = start.file(localConfiguration(port, gateways))
  const dir = dirname(file)
  const nginx = spawn(findProgram(NGINX) ?? 'nginx', ['-p', dir, '-c', file])
  const closed = once(nginx, 'close')
  let errors = ''
  nginx.stderr.on('data', (text) => (errors += text))
  try {
    // nginx writes this file once it listens.
    await expect.poll(() => existsSync(join(dir, 'nginx.pid')) || errors).toBe(true)
    await use({
      url: `http://127.0.0.1:${port}`,
      gateways,
      log: () => readFileSync(join(dir, 'access.log'), 'utf8'),
    })
  } finally {
    nginx.kill('SIGKILL')
    await closed
  }
}
