import { Redis } from 'ioredis'

/**
 * Listens on Redis Pub/Sub, and calls `deliver(members, bytes)` for each message. Returns
 * `join(channel, socket, member)`, which resolves once the channel is heard.
 */
export function createRooms(redisUrl, deliver) {
  const subscriber = new Redis(redisUrl)
  const rooms = new Map()
  subscriber.on('messageBuffer', (channel, bytes) => deliver(rooms.get(`${channel}`)?.members ?? [], bytes))

  return (channel, socket, member = socket) => {
    if (!rooms.has(channel)) rooms.set(channel, { members: new Set(), heard: subscriber.subscribe(channel) })
    const { members, heard } = rooms.get(channel)
    members.add(member)
    socket.on('close', () => {
      members.delete(member)
      if (members.size > 0) return
      rooms.delete(channel)
      void subscriber.unsubscribe(channel)
    })
    return heard
  }
}

export const queryOf = (request) => new URLSearchParams(request.url.slice('/?'.length))
