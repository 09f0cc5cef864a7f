import { LIMITS, SOCKET_PATH } from '@tidewire/protocol'
import type { ClientFrames, Cursor, GatewayFrames } from '@tidewire/protocol'
import { ws, type WebSocketHandler, type WebSocketLink } from 'msw'
import { toColumns } from '../transports/columns.js'
import { refusalOf, type Hub, type Reader } from './hub.js'

type ClientFrame = { [Name in keyof ClientFrames]: [Name, ClientFrames[Name]] }[keyof ClientFrames]

interface Socket {
  send(text: string): void
  close(): void
}

interface Subscriber {
  channel: string
  cursor: Cursor
  credit: number
}

// Engine.IO's and Socket.IO's packet types.
const OPEN = '0'
const CONNECT = '40'
const EVENT = '42'

/** No heartbeat falls due, however far a test moves its clock. Together they still fit a timer. */
const HEARTBEAT = { pingInterval: 1e9, pingTimeout: 1e9 }

/** msw never frees a link, and Node warns of a leak at the eleventh. So gateways at one address share theirs. */
const links = new Map<string, WebSocketLink>()

export function socketHandler(hub: Hub, baseUrl: string): WebSocketHandler {
  const link = links.get(baseUrl) ?? ws.link(baseUrl.replace(/^http/, 'ws') + SOCKET_PATH)
  links.set(baseUrl, link)
  return link.addEventListener('connection', ({ client }) => {
    if (!hub.online) return client.close()
    const session = new Session(hub, client)
    hub.readers.add(session)
    client.addEventListener('close', () => hub.readers.delete(session))
    client.addEventListener('message', ({ data }) => typeof data === 'string' && session.receive(data))
    client.send(OPEN + JSON.stringify({ sid: client.id, upgrades: [], maxPayload: 65_536, ...HEARTBEAT }))
  })
}

/** The gateway's end of one socket. It has no link to fill, so only subscriptions' credit counts. */
class Session implements Reader {
  readonly #hub: Hub
  readonly #socket: Socket
  readonly #subscribers = new Map<number | undefined, Subscriber>()

  constructor(hub: Hub, socket: Socket) {
    this.#hub = hub
    this.#socket = socket
  }

  channels(): string[] {
    return [...this.#subscribers.values()].map(({ channel }) => channel)
  }

  wake(): void {
    for (const id of this.#subscribers.keys()) this.#deliver(id!)
  }

  drop(): void {
    this.#hub.readers.delete(this)
    this.#socket.close()
  }

  receive(packet: string): void {
    if (packet.startsWith(EVENT)) this.#handle(JSON.parse(packet.slice(EVENT.length)) as ClientFrame)
    if (!packet.startsWith(CONNECT)) return
    this.#socket.send(`${CONNECT}{"sid":"test"}`)
    this.#send('authenticated', { expiresInMs: null })
  }

  #handle([name, frame]: ClientFrame): void {
    switch (name) {
      case 'subscribe':
        return this.#subscribe(frame)
      case 'unsubscribe':
        return void this.#subscribers.delete(frame.id)
      case 'credit': {
        const subscriber = this.#subscribers.get(frame.id)
        if (!subscriber) return
        subscriber.credit += frame.bytes
        return this.#deliver(frame.id!)
      }
      case 'authenticate':
        return this.#send('authenticated', { expiresInMs: null })
      case 'probe':
        return this.#send('alive', {})
    }
  }

  #subscribe({ id, channel, from, mustExist, credit }: ClientFrames['subscribe']): void {
    try {
      const cursor = this.#hub.log(channel).start(from, mustExist)
      this.#subscribers.set(id, { channel, cursor, credit })
      this.#send('subscribed', { id, cursor })
    } catch (error) {
      this.#send('error', { id, ...refusalOf(error) })
    }
    this.#deliver(id)
  }

  #deliver(id: number): void {
    const subscriber = this.#subscribers.get(id)
    while (subscriber && subscriber.credit > 0) {
      const { gap, cursor, ...page } = this.#hub.log(subscriber.channel).after(subscriber.cursor, LIMITS.page)
      subscriber.cursor = cursor
      if (gap) this.#send('gap', { id, reason: gap.reason, missed: gap.missed, cursor: gap.cursor })
      if (page.messages.length > 0) {
        const columns = toColumns(page.messages)
        const size = JSON.stringify(columns).length
        subscriber.credit -= size
        this.#send('messages', { id, size, ...columns })
      }
      if (page.ended) {
        this.#subscribers.delete(id)
        this.#send('end', { id, cursor })
      }
      if (!page.hasMore) return
    }
  }

  #send<Name extends keyof GatewayFrames>(name: Name, frame: GatewayFrames[Name]): void {
    this.#socket.send(EVENT + JSON.stringify([name, frame]))
  }
}
