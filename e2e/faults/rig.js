import { createClient } from '@tidewire/client'
import { createGateway } from '@tidewire/gateway'
import { PROTOCOL_VERSION, SOCKET_PATH } from '@tidewire/protocol'
import { io } from 'socket.io-client'
import { test as base } from '../support/test.js'

export { expect } from '../support/test.js'

/** With `FULL_SCALE=1`, the tests that are scaled down to be quick run at full length. */
export const FULL_SCALE = process.env.FULL_SCALE === '1'

/** Adds `rig`: a Redis, with gateways and clients in this process, which are closed when the test ends. */
export const test = base.extend({
  async rig({ start }, use) {
    const redis = await start.redis()
    const gateways = []
    const clients = []
    const sockets = new Set()
    await use({
      redis,
      async gateway(options) {
        const gateway = await createGateway({ redis: redis.url, ...options })
        gateways.push(gateway)
        return { ...gateway, ...(await gateway.listen({ port: 0 })) }
      },
      client(url, options) {
        clients.push(createClient({ url, ...options }))
        return clients.at(-1)
      },
      /** A bare socket, for what the client would never do. */
      socket(url, handshake) {
        const socket = io(url, {
          path: SOCKET_PATH,
          transports: ['websocket'],
          forceNew: true,
          reconnection: false,
          auth: { version: PROTOCOL_VERSION, ...handshake },
        })
        sockets.add(socket)
        return socket.on('disconnect', () => sockets.delete(socket))
      },
    })
    for (const socket of sockets) socket.disconnect()
    await Promise.all(clients.map((client) => client.close()))
    await Promise.all(gateways.map((gateway) => gateway.close()))
  },
})

export const nextFrame = (socket, name) => new Promise((resolve) => socket.once(name, resolve))
