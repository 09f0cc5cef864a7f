import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { findProgram, NGINX } from '../../scripts/programs.js'
import { freePort } from './ports.js'

const running = new Set()
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')))

const UPGRADES = `
      set $upgrade $http_upgrade;
      if (-f $document_root/refusing) { set $upgrade ''; }
      proxy_http_version 1.1;
      proxy_set_header Upgrade $upgrade;
      proxy_set_header Connection upgrade;`

const configuration = ({ dir, port, targets, upgrades }) => `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`).join(' ')}
  log_format brief escape=json '{"path":"$uri","status":$status,"upstream":"$upstream_addr"}';
  access_log access.log brief;
  upstream gateways { ${targets.map((target) => `server 127.0.0.1:${target};`).join(' ')} }
  server {
    listen 127.0.0.1:${port};
    root "${dir}";
    location / {
      proxy_pass http://gateways;
      proxy_set_header Host $http_host;${upgrades ? UPGRADES : ''}
    }
  }
}`

/**
 * Starts an nginx that balances the ports in `targets` round-robin. It passes `Host` on, and otherwise keeps its
 * defaults: it buffers responses, and lets no WebSocket through unless `upgrades` is set.
 */
async function startNginx(targets, { upgrades = false } = {}) {
  const port = await freePort()
  const dir = mkdtempSync(join(tmpdir(), 'tidewire-nginx-'))
  writeFileSync(join(dir, 'nginx.conf'), configuration({ dir, port, targets, upgrades }))
  const child = spawn(findProgram(NGINX) ?? 'nginx', ['-p', dir, '-c', 'nginx.conf'])
  running.add(child.once('close', () => running.delete(child)))
  let errors = ''
  child.stderr.on('data', (text) => (errors += text))
  await once(child, 'spawn')
  // nginx writes this file once it listens.
  while (!existsSync(join(dir, 'nginx.pid'))) {
    if (!running.has(child)) throw new Error(`nginx did not start:\n${errors}`)
    await sleep(10)
  }

  return {
    url: `http://127.0.0.1:${port}`,
    /** The finished requests, as `{ path, status, upstream }`. A WebSocket is finished once it has closed. */
    requests: () =>
      readFileSync(join(dir, 'access.log'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    /** With `upgrades`, these two decide for new WebSockets, and leave open connections alone. */
    refuseUpgrades: () => writeFileSync(join(dir, 'refusing'), ''),
    allowUpgrades: () => rmSync(join(dir, 'refusing')),
    async stop() {
      if (running.has(child)) await Promise.all([once(child, 'close'), child.kill('SIGKILL')])
      rmSync(dir, { recursive: true, force: true })
    },
  }
}

/** A Playwright fixture: `startNginx`, with what it starts stopped when the test ends. */
// oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
export async function nginx({}, use) {
  const started = []
  await use(async (...args) => {
    started.push(await startNginx(...args))
    return started.at(-1)
  })
  await Promise.all(started.map((proxy) => proxy.stop()))
}
