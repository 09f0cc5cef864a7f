import { SOCKET_PATH, TidewireError, type ErrorBody } from '@tidewire/protocol'
import { errorFromBody } from '@tidewire/protocol/internal'
import { Manager } from 'socket.io-client'
import { webSocketEngine } from '../platform/node.js'
import { closeNow, takeEvents } from './engine.js'
import type { Transport } from './transport.js'

/** Carries frames as Socket.IO events, over one WebSocket. */
export function webSocketTransport(baseUrl: () => string): Transport {
  return (handshake, listener) => {
    const { origin, pathname } = new URL(baseUrl() + SOCKET_PATH)
    // A manager of its own: `io()` would share one between clients.
    const manager = new Manager(origin, {
      path: pathname,
      transports: [webSocketEngine()],
      reconnection: false,
    })
    const socket = manager.socket('/', { auth: handshake })
    const lost = (what: string, cause?: unknown) =>
      listener.closed(
        new TidewireError('unavailable', `The WebSocket to ${origin}${pathname} ${what}.`, { cause }),
      )

    takeEvents(manager, (frame) => listener.frame(frame))
    socket.on('disconnect', (reason) => lost(`closed (${reason})`))
    socket.on('connect_error', (error: Error & { data?: ErrorBody }) => {
      if (typeof error.data?.code === 'string') listener.closed(errorFromBody(error.data), true)
      else lost(`could not be opened (${error.message})`, error)
    })

    return {
      send: (name, body) => void socket.emit(name, body),
      close() {
        socket.off().disconnect()
        closeNow(manager)
      },
    }
  }
}
