import { execFile } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { repositoryPath } from '../support/process.js'

const manifestOf = (dir) => JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'))

/** Without the variables by which a surrounding `npm test` or git hook points at this repository. */
export const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(TIDEWIRE_|FORCE_COLOR|GIT_(DIR|INDEX_FILE|WORK_TREE)|npm_config_local_prefix)/.test(name),
  ),
)

/** Resolves to standard output. A failure shows it too, since that is where the checkers report. */
export async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout
  } catch (cause) {
    throw new Error(`${cause.message}\n${cause.stdout}`, { cause })
  }
}

export const tool = (name) => repositoryPath(`node_modules/.bin/${name}`)

/** A package at the version that this repository is tested with. */
export const pinned = (name) => `${name}@${manifestOf(repositoryPath(`node_modules/${name}`)).version}`

export const install = (project, ...specs) =>
  run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...specs)

export function write(dir, files) {
  mkdirSync(dir, { recursive: true })
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text)
  return dir
}

async function copyTrackedFiles(to) {
  const paths = (await run(repositoryPath(''), 'git', 'ls-files', '-z')).split('\0')
  for (const path of paths.filter((path) => path && existsSync(repositoryPath(path)))) {
    cpSync(repositoryPath(path), join(to, path))
  }
}

/** Makes `dir` a repository of the working tree's tracked files, and returns its URL. */
export async function gitUrl(dir) {
  await copyTrackedFiles(dir)
  await run(dir, 'git', 'init')
  await run(dir, 'git', 'add', '.')
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false']
  await run(dir, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-qm', 'Snapshot')
  return `git+file://${dir}`
}

/** Packs every package as it is built now, and returns the tarballs' paths by name. */
export async function pack(dir) {
  await copyTrackedFiles(dir)
  const folders = ['protocol', 'client', 'gateway'].map((name) => `./packages/${name}`)
  for (const folder of folders) {
    cpSync(repositoryPath(`${folder}/dist`), join(dir, folder, 'dist'), { recursive: true })
  }
  // npm 10 runs `prepare` in spite of --ignore-scripts.
  write(dir, { 'package.json': JSON.stringify({ ...manifestOf(dir), scripts: {} }) })
  const packed = JSON.parse(await run(dir, 'npm', 'pack', '--ignore-scripts', '--json', '.', ...folders))
  return Object.fromEntries(packed.map(({ name, filename }) => [name, join(dir, filename)]))
}
