import { createServer, type IncomingMessage } from 'node:http'
import type { Duplex } from 'node:stream'
import { PROTOCOL_VERSION, TidewireError } from '@tidewire/protocol'
import { quote } from '@tidewire/protocol/internal'
import { Server, type Socket } from 'socket.io'
import { z } from 'zod'
import type { Auth } from '../../auth/auth.js'
import type { Caller } from '../../auth/grants.js'
import { check } from '../../explain.js'
import { Session, type Link, type SessionContext } from './session.js'
import { Wire } from './wire.js'

const handshakeSchema = z.object({ token: z.string().nullish(), credit: z.int().positive().optional() })

/** Clients send no messages over the socket, so the largest frame is one with a token. */
const MAX_FRAME_BYTES = 65_536

interface Admission {
  caller: Caller
  credit: number | undefined
}

class SocketLink extends Wire implements Link {
  readonly #auth: Auth
  readonly #request: IncomingMessage

  constructor(socket: Socket, auth: Auth) {
    super(socket)
    this.#auth = auth
    this.#request = socket.request
  }

  identify(token: string | undefined): Promise<Caller> {
    return this.#auth.identify(this.#request, token)
  }
}

/** Accepts WebSockets, and gives each that authenticates a session. */
export class SocketEdge {
  readonly sessions = new Set<Session>()
  readonly #io: Server
  readonly #auth: Auth
  readonly #context: SessionContext
  readonly #greeted = new WeakSet<object>()
  readonly #upgraded = new Set<Duplex>()

  constructor(auth: Auth, context: SessionContext) {
    this.#auth = auth
    this.#context = context
    // Socket.IO gets a server that never listens, so that it cannot touch a host app's requests or upgrades.
    this.#io = new Server(createServer(), {
      transports: ['websocket'],
      serveClient: false,
      perMessageDeflate: false,
      maxHttpBufferSize: MAX_FRAME_BYTES,
      connectTimeout: 10_000,
    })
    this.#io.use((socket, next) => {
      this.#admit(socket).then(
        (admission) => {
          socket.data = admission
          next()
        },
        (error: TidewireError) => next(Object.assign(new Error(error.message), { data: error })),
      )
    })
    this.#io.on('connection', (socket) => this.#open(socket, socket.data as Admission))
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.#upgraded.add(socket)
    socket.on('close', () => this.#upgraded.delete(socket))
    this.#io.engine.handleUpgrade(request as Parameters<Server['engine']['handleUpgrade']>[0], socket, head)
  }

  /** Clients reconnect and resume, so nothing needs to reach them first. */
  close(): void {
    for (const session of this.sessions) session.close()
    this.#io.engine.close()
    for (const socket of this.#upgraded) socket.destroy()
  }

  /** Refusals are made here rather than at the upgrade, where a browser would not let the page read them. */
  async #admit(socket: Socket): Promise<Admission> {
    if (this.#greeted.has(socket.conn)) {
      socket.conn.close()
      throw new TidewireError('invalid_request', 'A connection has one handshake.')
    }
    this.#greeted.add(socket.conn)
    this.#auth.assertSource(socket.request)
    const { version } = socket.handshake.auth
    if (version !== PROTOCOL_VERSION) {
      const message = `This gateway speaks version ${PROTOCOL_VERSION} of the protocol, but the handshake asks for ${quote(version)}.`
      throw new TidewireError('unsupported_version', message)
    }
    const { token, credit } = check(handshakeSchema, socket.handshake.auth, 'handshake')
    return { caller: await this.#auth.identify(socket.request, token ?? undefined), credit }
  }

  #open(socket: Socket, { caller, credit }: Admission): void {
    const link = new SocketLink(socket, this.#auth)
    const session = new Session(link, this.#context, caller, credit)
    this.sessions.add(session)
    link.onDrain(() => session.resume())
    socket.onAny((name: unknown, frame: unknown) => session.receive(name, frame))
    socket.on('disconnect', () => {
      this.sessions.delete(session)
      session.close()
    })
  }
}
