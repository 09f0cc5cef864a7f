import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'

export const repositoryPath = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

const running = new Set()
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')))

// Scripts talk to loopback alone, and extra authorities would cost each a fifth of a second to load.
const NOT_INHERITED = /^(TIDEWIRE_|FORCE_COLOR|NODE_EXTRA_CA_CERTS)/

/** Runs a Node script and collects its output. It sees no `TIDEWIRE_*` variable but those in `env`. */
export function startNode(script, args = [], { env = {} } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name))
  const child = spawn(process.execPath, [repositoryPath(script), ...args], {
    env: { ...Object.fromEntries(inherited), ...env },
  })
  running.add(child.once('exit', () => running.delete(child)))
  // A command that fails stops reading its input.
  child.stdin.on('error', () => {})

  const output = { stdout: '', stderr: '' }
  for (const name of Object.keys(output)) {
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text))
  }
  const exited = once(child, 'close').then(([status]) => ({ status, ...output }))

  return {
    child,
    output,
    /** Resolves to `{ status, stdout, stderr }`. */
    exited,
    /** Resolves to the first match in standard output, and rejects if the process ends without one. */
    printed(pattern) {
      return new Promise((resolve, reject) => {
        const check = () => {
          const match = pattern.exec(output.stdout)
          if (!match) return
          child.stdout.off('data', check)
          resolve(match)
        }
        child.stdout.on('data', check)
        check()
        void exited.then(() => reject(new Error(`${script} ended early:\n${output.stdout}${output.stderr}`)))
      })
    },
    kill(signal = 'SIGKILL') {
      child.kill(signal)
      return exited
    },
  }
}

export const startCli = (args, options) => startNode('packages/gateway/dist/cli.js', args, options)

/** Runs `tidewire` to its end, with `input` as its standard input. */
export function runCli(args, { input, ...options } = {}) {
  const command = startCli(args, options)
  command.child.stdin.end(input)
  return command.exited
}
