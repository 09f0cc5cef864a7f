import { createClient } from './tidewire.min.js'

const MAX_ROWS = 200
const [state, totals, cut, messages, curl] = ['state', 'totals', 'cut', 'messages', 'curl'].map((id) =>
  document.getElementById(id),
)

// This tab's own path to the gateway, so that cutting it leaves other tabs connected.
const url = `${location.origin}/link/${crypto.getRandomValues(new Uint32Array(1))[0]}`
const client = createClient({ url })

const outage = { from: Infinity, to: Infinity }
let received = 0
let recovered = 0

client.on('state', (current) => {
  if (current === 'reconnecting') Object.assign(outage, { from: Date.now(), to: Infinity })
  if (current === 'connected') outage.to = Date.now()
  state.textContent = state.className = current
  cut.disabled = current !== 'connected'
})

cut.addEventListener('click', () => fetch(`${url}/cut`, { method: 'POST' }))
curl.textContent = `curl ${location.origin}/v1/channels/demo/messages \\\n  -H "Content-Type: text/plain" -d "Hello from curl"`

const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent })

function addRow(timestamp, text, note) {
  const row = document.createElement('li')
  row.append(element('time', new Date(timestamp).toLocaleTimeString()), element('span', text))
  if (note) row.append(element('mark', note))
  messages.prepend(row)
  messages.children[MAX_ROWS]?.remove()
}

function show({ data, timestamp }) {
  const missed = timestamp > outage.from && timestamp < outage.to
  addRow(timestamp, typeof data === 'string' ? data : JSON.stringify(data), missed && 'sent while offline')
  received++
  if (missed) recovered++
  totals.textContent = `${received} received · ${recovered} recovered`
}

function onGap({ reason, missed }) {
  const text = reason === 'trimmed' ? `${missed} messages expired unread.` : 'The server lost its history.'
  addRow(Date.now(), text, 'gap')
}

for await (const message of client.subscribe('demo', { from: { last: 100 }, onGap })) show(message)
