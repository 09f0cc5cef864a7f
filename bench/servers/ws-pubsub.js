// The least that can fan out across servers. It stores nothing, so a client that is away loses messages.
import { Redis } from 'ioredis'
import { WebSocketServer } from 'ws'
import { servePublishes } from './http.js'
import { createRooms, queryOf } from './rooms.js'

const AS_TEXT = { binary: false }

const [port, redisUrl] = process.argv.slice(2)
const redis = new Redis(redisUrl)

const join = createRooms(redisUrl, (sockets, json) => {
  for (const socket of sockets) socket.send(json, AS_TEXT)
})

const server = servePublishes(port, (messages) =>
  redis.pipeline(messages.map(({ channel, data }) => ['publish', channel, JSON.stringify(data)])).exec(),
)

new WebSocketServer({ server, clientTracking: false }).on('connection', async (socket, request) => {
  await join(queryOf(request).get('channel'), socket)
  socket.ping()
})
