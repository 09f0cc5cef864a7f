import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

/** A free port below the system's ephemeral range, so that no outgoing connection takes it while its server restarts. */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_000)
    const free = await new Promise((resolve) => {
      const server = createServer().once('error', () => resolve(false))
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)))
    })
    if (free) return port
  }
}
