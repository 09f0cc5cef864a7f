// The one place where the client goes beneath Socket.IO.
import { WebSocket as BuiltInEngine, type Manager } from 'socket.io-client'
import type { Frame } from './transport.js'

/** engine.io binds `WebSocket` on import, before a test's mock or a polyfill is in place. This looks it up per link. */
export class GlobalWebSocketEngine extends BuiltInEngine {
  override createSocket(uri: string): WebSocket {
    return new globalThis.WebSocket(uri)
  }
}

interface EngineTransport {
  readyState: string
  onData(data: unknown): void
}

function parseEvent(data: unknown): Frame | undefined {
  try {
    // Engine.IO's "message", Socket.IO's "event".
    return typeof data === 'string' && data.startsWith('42[')
      ? (JSON.parse(data.slice(2)) as Frame)
      : undefined
  } catch {
    return undefined
  }
}

/**
 * Takes events straight from the WebSocket. On their own way they would pass five emitters and a tick, which costs
 * more than parsing a small frame. All other packets, malformed events too, are still Socket.IO's to handle.
 */
export function takeEvents(manager: Manager, listener: (frame: Frame) => void): void {
  const transport = manager.engine.transport as unknown as EngineTransport
  const handOver = transport.onData.bind(transport)
  transport.onData = (data) => {
    const frame = parseEvent(data)
    if (!frame) handOver(data)
    else if (transport.readyState === 'open') listener(frame)
  }
}

/** Socket.IO's own close would wait for a handshake or a drain, which a dead link never gives. */
export function closeNow(manager: Manager): void {
  manager.engine.transport.close()
}
