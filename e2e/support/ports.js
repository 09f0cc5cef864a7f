import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

const BLOCK = 50
const unused = []

function listen(port) {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(undefined))
    server.listen(port, '127.0.0.1', () => resolve(server.unref()))
  })
}

/** A block belongs to the process that listens on its first port, so tests that run side by side never pick the same. */
async function claimBlock() {
  const first = BLOCK * randomInt(10_000 / BLOCK, 32_000 / BLOCK)
  if (await listen(first)) for (let port = first + 1; port < first + BLOCK; port++) unused.push(port)
}

/** A free port below the system's ephemeral range, so that no outgoing connection takes it while its server restarts. */
export async function freePort() {
  for (;;) {
    while (unused.length === 0) await claimBlock()
    const port = unused.pop()
    const server = await listen(port)
    if (server) return new Promise((resolve) => server.close(() => resolve(port)))
  }
}
