// Finds the programs that the tests need, and installs those that are missing.
import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, resolve } from 'node:path'
import { attempt, stop } from './run.js'

export const REDIS = {
  title: 'Redis',
  variable: 'REDIS_SERVER',
  commands: ['redis-server', 'valkey-server'],
  packages: { 'apt-get': 'redis-server', dnf: 'redis', apk: 'redis', pacman: 'valkey', brew: 'redis' },
}

export const CHROMIUM = {
  title: 'Chromium',
  variable: 'CHROMIUM',
  commands: [
    // It has no browser window to draw for each test.
    'chromium-headless-shell',
    'chromium',
    'chromium-browser',
    'google-chrome',
    '/Applications/Chromium.app/Contents/MacOS/Chromium',
    '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  ],
  packages: {
    'apt-get': 'chromium-headless-shell',
    dnf: 'chromium',
    apk: 'chromium',
    pacman: 'chromium',
    brew: '--cask google-chrome',
  },
}

export const FIREFOX = {
  title: 'Firefox',
  variable: 'FIREFOX',
  commands: ['firefox-esr', 'firefox', '/Applications/Firefox.app/Contents/MacOS/firefox'],
  packages: {
    'apt-get': 'firefox-esr',
    dnf: 'firefox',
    apk: 'firefox-esr',
    pacman: 'firefox',
    brew: '--cask firefox',
  },
}

export const NGINX = {
  title: 'nginx',
  // nginx itself reads NGINX, as a list of sockets to inherit.
  variable: 'NGINX_SERVER',
  // Only root has /usr/sbin on PATH in Debian.
  commands: ['nginx', '/usr/sbin/nginx'],
  packages: { 'apt-get': 'nginx', dnf: 'nginx', apk: 'nginx', pacman: 'nginx', brew: 'nginx' },
}

const INSTALL_STEPS = {
  'apt-get': [
    'apt-get update',
    'env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends',
  ],
  dnf: ['dnf install -y'],
  apk: ['apk add'],
  pacman: ['pacman -S --noconfirm'],
  brew: ['brew install'],
}

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}

function which(command) {
  const folders = command.includes('/') ? ['.'] : (process.env.PATH ?? '').split(delimiter)
  return folders.map((folder) => resolve(folder, command)).find(isExecutable)
}

/** The program's path, from its variable if that is set and from `PATH` if not. */
export function findProgram({ variable, commands }) {
  const chosen = process.env[variable]
  return (chosen ? [chosen] : commands).map(which).find(Boolean)
}

function install({ title, variable, packages }) {
  const alternative = `or set ${variable} to its path`
  const manager = Object.keys(INSTALL_STEPS).find(which)
  if (!manager) stop(`The tests need ${title}. Install it and put it on PATH, ${alternative}.`)
  const needsSudo = manager !== 'brew' && process.getuid() !== 0
  const commandWith = (sudo) =>
    `${INSTALL_STEPS[manager].map((step) => (needsSudo ? `${sudo} ${step}` : step)).join(' && ')} ${packages[manager]}`

  console.log(`The tests need ${title}, which is not on PATH. Installing it with ${manager}.`)
  // With no terminal, nobody can answer a password prompt.
  if (!attempt(commandWith(process.stdin.isTTY ? 'sudo' : 'sudo -n'))) {
    stop(`\nCould not install ${title}. Run this, ${alternative}:\n\n  ${commandWith('sudo')}\n`)
  }
}

/** Leaves the program's path in its variable, where the tests look for it. */
export function requireProgram(program) {
  const { title, variable } = program
  if (!findProgram(program) && !process.env[variable]) install(program)
  process.env[variable] =
    findProgram(program) ??
    stop(`${title} was not found in ${process.env[variable] || 'PATH'}. Set ${variable} to its path.`)
}
