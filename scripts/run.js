import { spawnSync } from 'node:child_process'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('..', import.meta.url))

export function stop(message, status = 1) {
  console.error(message)
  process.exit(status)
}

/** Runs a shell command in the repository, with its tools on the path. Returns whether it succeeded. */
export function attempt(command) {
  console.log(`\n> ${command}`)
  const PATH = join(root, 'node_modules', '.bin') + delimiter + process.env.PATH
  const options = { cwd: root, shell: true, stdio: 'inherit', env: { ...process.env, PATH } }
  return spawnSync(command, options).status === 0
}

export function run(command) {
  if (!attempt(command)) stop(`\nFailed: ${command}`)
}
