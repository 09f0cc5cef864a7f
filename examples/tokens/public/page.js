import { subscribe } from './tidewire.min.js'

const $ = (selector) => document.querySelector(selector)
const report = (message) => ($('[role=alert]').textContent = message)

function setStatus(status) {
  $('[role=status]').textContent = status
  $('article').ariaBusy = status === 'Answering'
}

let current

/** Shows the answer that the address names. A first visit and a reload take the same path. */
async function follow() {
  current?.close()
  for (const part of ['h2', '#answer', '[role=alert]']) $(part).textContent = ''
  const id = location.hash.slice(1)
  $('article').hidden = !id
  setStatus(id && 'Answering')
  if (!id) return

  try {
    const answer = (current = subscribe(`answer:${id}`, { from: 'earliest', mustExist: true }))
    for await (const { data } of answer) {
      if (data.question) $('h2').textContent = data.question
      if (data.token) $('#answer').append(data.token)
      if (data.failure) report(data.failure)
    }
    if (answer.ended) setStatus('Finished')
  } catch (error) {
    $('article').hidden = true
    setStatus('')
    report(
      ['not_found', 'gap'].includes(error.code) ? 'That answer is no longer kept. Ask again.' : error.message,
    )
  }
}

async function ask(question) {
  const headers = { 'content-type': 'application/json' }
  const response = await fetch('answers', { method: 'POST', headers, body: JSON.stringify({ question }) })
  const reply = await response.json()
  if (!response.ok) throw new Error(reply.message)
  location.hash = reply.id
}

$('form').addEventListener('submit', (event) => {
  event.preventDefault()
  ask($('input').value).catch((error) => report(error.message))
})
$('button').disabled = false
addEventListener('hashchange', follow)
void follow()
