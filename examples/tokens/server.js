// Each answer is a channel: the question, then its tokens, then the end. No request has to stay open for it.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import express from 'express'
import { createGateway } from 'tidewire/gateway'
import { generate } from './model.js'

const MAX_QUESTION = 200

const { values: flags } = parseArgs({
  options: { port: { type: 'string', default: '8080' }, redis: { type: 'string' } },
})
const gateway = await createGateway({ redis: flags.redis })

async function answer(channel, question) {
  try {
    for await (const token of generate(question)) await gateway.publish(channel, { token })
  } catch (error) {
    await gateway.publish(channel, { failure: 'The answer broke off. Ask again.' })
    throw error
  } finally {
    await gateway.end(channel)
  }
}

const app = express().use(express.static(fileURLToPath(new URL('public', import.meta.url))))
const clientFile = createRequire(import.meta.url).resolve('tidewire/client/tidewire.min.js')
app.get('/tidewire.min.js', (_, response) => response.sendFile(clientFile, { dotfiles: 'allow' }))

app.post('/answers', express.json(), async ({ body }, response) => {
  const question = typeof body?.question === 'string' ? body.question.trim() : ''
  if (!question || question.length > MAX_QUESTION) {
    return response.status(400).json({ message: `A question must have 1 to ${MAX_QUESTION} characters.` })
  }
  const id = randomUUID()
  // Stored before the reply, so that the page can insist that the channel exists.
  await gateway.publish(`answer:${id}`, { question })
  answer(`answer:${id}`, question).catch(console.error)
  response.status(202).json({ id })
})

const server = app.listen(Number(flags.port), '127.0.0.1')
gateway.attach(server)
await once(server, 'listening')
console.log(`The token stream is at http://127.0.0.1:${server.address().port}`)
