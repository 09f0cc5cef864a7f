import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { repositoryPath } from './process.js'

const BLANK_PAGE = `<!doctype html>
<title>Tidewire test</title>
<link rel="icon" href="data:,">
<script type="module">
  import * as tidewire from '/tidewire.min.js'
  window.tidewire = tidewire
</script>`

/** Serves `files` by path, the minified client, and at `/` a page that has the client as `window.tidewire`. */
export async function startPages(files = {}) {
  const client = readFileSync(repositoryPath('packages/client/dist/tidewire.min.js'))
  const bodies = new Map(Object.entries({ '/': BLANK_PAGE, '/tidewire.min.js': client, ...files }))
  const server = createServer((request, response) => {
    const [path] = request.url.split('?')
    const type = path.endsWith('.js') ? 'text/javascript' : 'text/html'
    response.writeHead(bodies.has(path) ? 200 : 404, { 'content-type': `${type}; charset=utf-8` })
    response.end(bodies.get(path))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async stop() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}
