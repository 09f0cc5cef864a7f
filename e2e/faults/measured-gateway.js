// A gateway on the Redis of its first argument. It answers each line of input with its figures.
import { createInterface } from 'node:readline'
import { createGateway } from '@tidewire/gateway'
import { retainedBytes } from '../support/heap.js'

const gateway = await createGateway({ redis: process.argv[2] })
const { url } = await gateway.listen({ port: 0 })

// Sampled, because the kernel's own peak starts at that of the parent process.
let peakRss = 0
setInterval(() => (peakRss = Math.max(peakRss, process.memoryUsage.rss())), 10)

console.log(`listening on ${url}`)
for await (const line of createInterface(process.stdin)) {
  console.log(`${line} ${JSON.stringify({ stats: gateway.stats(), peakRss, retained: retainedBytes() })}`)
}
