import { once } from 'node:events'
import { createServer } from 'node:http'
import { Server } from 'socket.io'
import { io } from 'socket.io-client'
import { expect, onTestFinished, test } from 'vitest'
import { slim, Wire } from './wire.js'

async function connect() {
  const http = createServer().listen(0, '127.0.0.1')
  const server = new Server(http, { transports: ['websocket'] })
  await once(http, 'listening')
  const client = io(`http://127.0.0.1:${http.address().port}`, { transports: ['websocket'] })
  onTestFinished(() => (client.close(), server.close()))
  const [socket] = await once(server, 'connection')
  return { client, socket, adapter: server.sockets.adapter }
}

test("a wire's events and Socket.IO's own arrive whole on one socket", async () => {
  const { client, socket } = await connect()
  const received = []
  client.onAny((name, { text }) => received.push([name, text.length]))
  const wire = new Wire(socket)
  for (const length of [1, 70_000]) {
    wire.send('ours', '{"text":', Buffer.from(`"${'é'.repeat(length)}"}`))
    socket.emit('theirs', { text: 'x'.repeat(length) })
  }
  await expect.poll(() => received.length).toBe(4)
  expect(received.map(String).toSorted()).toEqual(['ours,1', 'ours,70000', 'theirs,1', 'theirs,70000'])
})

test('a slimmed socket is in no room, and still hears events and the end of its link', async () => {
  const { client, socket, adapter } = await connect()
  expect(adapter.rooms.size).toBe(1)
  slim(socket)
  expect([adapter.rooms.size, adapter.sids.size]).toEqual([0, 0])
  client.emit('probe', 1)
  expect(await once(socket, 'probe')).toEqual([1])
  client.close()
  await once(socket, 'disconnect')
  expect(socket.nsp.sockets.size).toBe(0)
})
