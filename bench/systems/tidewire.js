import { createClient } from '@tidewire/client'
import { consume as startWorker } from '@tidewire/client/worker'

export const serverCommand = (port, redisUrl) => [
  'packages/gateway/dist/cli.js',
  'serve',
  '--port',
  port,
  '--redis',
  redisUrl,
]

export function publisher(url) {
  const client = createClient({ url })
  return (channel, data) => client.publish(channel, data)
}

/** Without `onGap`, a gap throws here and ends the measurement. */
async function read(subscription, onData) {
  for await (const message of subscription) onData(message.data)
}

/** Returns a function that subscribes, any number of times, over one connection. */
export function connect(url) {
  const client = createClient({ url })
  return (channel, onData, options) => {
    const subscription = client.subscribe(channel, options)
    void read(subscription, onData)
    return subscription.ready
  }
}

export const subscribe = (url, channel, onData) => connect(url)(channel, onData)

export function consume(url, channel, concurrency, onData) {
  const options = { group: 'bench', concurrency }
  return startWorker(createClient({ url }), channel, options, async (job) => onData(job.data)).ready
}

export async function countStored({ url }, channel) {
  const client = createClient({ url })
  let count = 0
  let page = { cursor: 'earliest', hasMore: true }
  while (page.hasMore) {
    page = await client.history(channel, { from: page.cursor, limit: 1000 })
    count += (page.gap?.missed ?? 0) + page.messages.length
  }
  return count
}
