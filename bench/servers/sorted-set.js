// The resumable channel that came before streams: history in a sorted set, news over Pub/Sub.
// A frame is a JSON array of `[sequence, data]`. It reports no gap and refuses no repeated publish.
import { Redis } from 'ioredis'
import { WebSocketServer } from 'ws'
import { servePublishes } from './http.js'
import { createRooms, queryOf } from './rooms.js'

const AS_TEXT = { binary: false }
const STORE = `
  local sequence = redis.call('INCR', KEYS[1])
  local entry = '[' .. sequence .. ',' .. ARGV[2] .. ']'
  redis.call('ZADD', KEYS[2], sequence, entry)
  if sequence > 10000 then redis.call('ZPOPMIN', KEYS[2]) end
  redis.call('PUBLISH', ARGV[1], '[' .. entry .. ']')`

const [port, redisUrl] = process.argv.slice(2)
const redis = new Redis(redisUrl, { scripts: { store: { lua: STORE, numberOfKeys: 2 } } })

/** A reader holds back news while its history loads, and then skips what the history had. */
function offer(reader, sequence, frame) {
  if (reader.held) reader.held.push([sequence, frame])
  else if (sequence > reader.after) reader.socket.send(frame, AS_TEXT)
}

const join = createRooms(redisUrl, (readers, frame) => {
  const sequence = parseInt(frame.toString('latin1', '[['.length, 20))
  for (const reader of readers) offer(reader, sequence, frame)
})

const server = servePublishes(port, (messages) => {
  const pipeline = redis.pipeline()
  for (const { channel, data } of messages) {
    pipeline.store(`sequence:${channel}`, `history:${channel}`, channel, JSON.stringify(data))
  }
  return pipeline.exec()
})

new WebSocketServer({ server, clientTracking: false }).on('connection', async (socket, request) => {
  const query = queryOf(request)
  const channel = query.get('channel')
  const reader = { socket, after: Number(query.get('after')), held: [] }
  await join(channel, socket, reader)

  const missed = await redis.zrangebyscore(`history:${channel}`, `(${reader.after}`, '+inf')
  if (missed.length > 0) {
    socket.send(`[${missed.join()}]`)
    reader.after = JSON.parse(missed.at(-1))[0]
  }
  const { held } = reader
  reader.held = undefined
  for (const [sequence, frame] of held) offer(reader, sequence, frame)
  socket.ping()
})
