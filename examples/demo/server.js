// What `npm start` runs: a page, a gateway on the embedded store, and a message every second.
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createGateway } from 'tidewire/gateway'
import { createRelay } from './relay.js'

const port = process.env.TIDEWIRE_PORT?.trim() || '8080'

function fail(message) {
  console.error(`error: ${message}`)
  process.exit(1)
}

if (!/^\d+$/.test(port) || Number(port) > 65_535) {
  fail(`TIDEWIRE_PORT must be a whole number from 0 to 65535, but got ${JSON.stringify(port)}.`)
}

const file = (path, type) => ({ type, body: readFileSync(new URL(path, import.meta.url)) })
const files = new Map([
  ['/', file('public/index.html', 'text/html')],
  ['/style.css', file('public/style.css', 'text/css')],
  ['/page.js', file('public/page.js', 'text/javascript')],
  ['/tidewire.min.js', file('../../packages/client/dist/tidewire.min.js', 'text/javascript')],
])

const app = createServer((request, response) => {
  const found = files.get(request.url.split('?')[0])
  if (found) response.writeHead(200, { 'content-type': `${found.type}; charset=utf-8` }).end(found.body)
  else response.writeHead(404).end('Not found')
})

const gateway = await createGateway()
gateway.attach(app, { operations: true })

// An app of your own would call `app.listen`. The relay is there so that the page can cut its link.
const relay = createRelay(app)
relay.on('error', (error) => {
  const problem = error.code === 'EADDRINUSE' ? 'is in use' : `cannot be used (${error.code})`
  fail(`Port ${port} ${problem}. Choose another, as in: TIDEWIRE_PORT=8081 npm start`)
})
relay.listen(Number(port), '127.0.0.1', () => {
  const url = `http://127.0.0.1:${relay.address().port}`
  console.log(`
Tidewire is running. Open the demo:

  ${url}

Publish to it:

  curl ${url}/v1/channels/demo/messages -H "Content-Type: text/plain" -d "Hello from curl"
`)
})

let ticks = 0
setInterval(() => gateway.publish('demo', `Tick ${++ticks}`).catch(console.error), 1000)
