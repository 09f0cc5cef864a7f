import { createClient } from '@tidewire/client'
import { createTestGateway } from '@tidewire/client/testing'
import { setupWorker } from 'msw/browser'

/** Lives through a drop and a gap, and returns what it saw. */
export async function run(transport) {
  const fake = createTestGateway()
  await setupWorker(...fake.handlers).start({ quiet: true, onUnhandledRequest: 'error' })
  const client = createClient({ transports: [transport] })
  const seen = []
  const orders = client.subscribe('orders', { onGap: ({ missed }) => void seen.push({ missed }) })
  await orders.ready
  await client.publish('orders', 'from the app')
  seen.push((await orders.next()).value.data)
  const published = fake.published('orders')
  fake.drop()
  for (const data of ['lost', 'lost too', 'kept']) fake.publish('orders', data)
  fake.trim('orders', 1)
  fake.end('orders')
  for await (const { data } of orders) seen.push(data)
  return { seen, published }
}
