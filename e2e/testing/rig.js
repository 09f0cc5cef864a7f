import { createClient } from '@tidewire/client'
import { createTestGateway } from '@tidewire/client/testing'
import { setupServer } from 'msw/node'

const url = 'http://gateway.test'

/** Runs `use` with a test gateway, and a way to make its clients. */
export async function withTestGateway(use) {
  const hadWebSocket = 'WebSocket' in globalThis
  const fake = createTestGateway({ url })
  const server = setupServer(...fake.handlers)
  const clients = []
  server.listen({ onUnhandledRequest: 'error' })
  try {
    return await use(fake, (options) => {
      clients.push(createClient({ url, ...options }))
      return clients.at(-1)
    })
  } finally {
    await Promise.all(clients.map((client) => client.close()))
    fake.drop()
    server.close()
    // This process goes on to run tests with real sockets.
    if (!hadWebSocket) delete globalThis.WebSocket
  }
}
