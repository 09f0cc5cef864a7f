// Sets up clients as a server-rendered app does, and uses one only when its input ends.
import { text } from 'node:stream/consumers'
import { configure, createClient } from '@tidewire/client'

const url = process.argv[2]
configure({ url })
const client = createClient({ url })
console.log(`window is ${typeof window}, client is ${client.state}`)

await text(process.stdin)
for await (const { data } of client.subscribe('news', { from: 'earliest' })) console.log(data)
