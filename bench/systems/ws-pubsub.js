import { WebSocket } from 'ws'

export { publisher } from './http-publisher.js'

export const serverCommand = (port, redisUrl) => ['bench/servers/ws-pubsub.js', port, redisUrl]

export function subscribe(url, channel, onData) {
  const socket = new WebSocket(`${url}/?channel=${channel}`)
  socket.on('message', (json) => onData(JSON.parse(json)))
  // The server pings once it has subscribed.
  return new Promise((resolve) => socket.once('ping', resolve))
}
