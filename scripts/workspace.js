// Runs before anything is installed, so it imports from Node alone.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { root, run } from './run.js'

const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'))
const modifiedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

/** The file paths in a manifest's `exports` or `bin`. */
const targetsOf = (field) => (typeof field === 'string' ? [field] : Object.values(field).flatMap(targetsOf))

function isInstalled() {
  const record = 'node_modules/.package-lock.json'
  if (!existsSync(join(root, record))) return false
  const installed = readJson(record).packages
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) =>
      !path.includes('node_modules/') || optional || (installed[path] && installed[path].version === version),
  )
}

function isBuilt() {
  const sources = ['package-lock.json', 'rollup.config.js', 'tsconfig.base.json']
  for (const name of readdirSync(join(root, 'packages'))) {
    const src = join('packages', name, 'src')
    if (!existsSync(join(root, src))) continue
    const files = readdirSync(join(root, src), { recursive: true })
    sources.push(...files.filter((file) => !/\.(test|support)\./.test(file)).map((file) => join(src, file)))
  }
  const { exports, bin } = readJson('package.json')
  const outputs = targetsOf({ exports, bin }).filter((path) => path.includes('/dist/'))
  return Math.min(...outputs.map(modifiedAt)) > Math.max(...sources.map(modifiedAt))
}

export function installIfNeeded() {
  // Without scripts, because `prepare` would build before the caller asks for it.
  if (!isInstalled()) run('npm ci --include=dev --ignore-scripts --no-audit --no-fund')
}

export function buildIfNeeded() {
  if (!isBuilt()) run('npm run build')
}
