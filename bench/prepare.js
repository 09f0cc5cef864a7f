import { existsSync, readFileSync } from 'node:fs'
import { REDIS, requireProgram } from '../scripts/programs.js'
import { run, stop } from '../scripts/run.js'
import { buildIfNeeded, installIfNeeded } from '../scripts/workspace.js'

function manifestIn(folder) {
  const url = new URL(`${folder}/package.json`, import.meta.url)
  return existsSync(url) ? JSON.parse(readFileSync(url, 'utf8')) : undefined
}

/** Each peer's package, with its exact version. */
export const PEER_VERSIONS = manifestIn('.').dependencies

const isInstalled = ([name, version]) => manifestIn(`node_modules/${name}`)?.version === version

/** Installs and builds whatever the benchmark needs and does not find. */
export function prepare({ shouldBuild }) {
  if (!existsSync('/proc/self/schedstat')) {
    stop('The benchmark reads CPU time from /proc/PID/schedstat, which this system lacks. Run it on Linux.')
  }
  requireProgram(REDIS)
  installIfNeeded()
  if (shouldBuild) buildIfNeeded()
  if (!Object.entries(PEER_VERSIONS).every(isInstalled)) {
    run('npm ci --prefix bench --ignore-scripts --no-audit --no-fund')
  }
}
