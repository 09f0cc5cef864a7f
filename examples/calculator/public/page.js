import { createClient } from './tidewire.min.js'

const $ = (selector) => document.querySelector(selector)
const report = (error) => ($('#problem').textContent = error.message)

async function request(path, init) {
  const response = await fetch(path, init)
  const reply = await response.json()
  if (!response.ok) throw new Error(reply.message)
  return reply
}

const cards = ['addition', 'division'].map((group) => {
  const card = $('template').content.firstElementChild.cloneNode(true)
  card.id = card.querySelector('h2').textContent = group
  return card
})
$('#groups').append(...cards)

$('form').addEventListener('submit', (event) => {
  event.preventDefault()
  $('#problem').textContent = ''
  const body = JSON.stringify(Object.fromEntries(new FormData(event.target)))
  request('jobs', { method: 'POST', headers: { 'content-type': 'application/json' }, body }).catch(report)
})
$('button').disabled = false

function show(totals) {
  for (const card of cards) {
    for (const cell of card.querySelectorAll('dd'))
      cell.textContent = totals[card.id][cell.dataset.field] ?? '–'
  }
  $('#inexact').hidden = totals.exact
}

async function follow() {
  const { url, token } = await request('session')
  const client = createClient({ url, token: token && (async () => (await request('session')).token) })
  client.on('state', (state) => ($('#state').textContent = state))
  // Each snapshot is complete, so a gap between two loses nothing.
  const snapshots = client.subscribe('calculator:totals', { from: { last: 1 }, onGap() {} })
  for await (const batch of snapshots.batches()) show(batch.at(-1).data)
}

follow().catch(report)
