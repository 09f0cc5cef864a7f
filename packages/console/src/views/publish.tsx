import { useState } from 'preact/hooks'
import { call } from '../data/api.js'
import { useAction } from '../data/use-action.js'
import { time } from '../format.js'
import { Outcome } from '../parts/feedback.js'
import { Card } from '../parts/layout.js'
import { channelPath } from '../routes.js'

const JSON_TYPE = 'application/json'

export function Publish({ channel, onPublished }: { channel: string; onPublished: () => void }) {
  const [body, setBody] = useState('')
  const [type, setType] = useState(JSON_TYPE)
  const action = useAction()

  function submit(event: Event) {
    event.preventDefault()
    action.run(async () => {
      // The text goes as typed, since parsing it here would round large integers.
      await call(`${channelPath(channel)}/messages`, {
        method: 'POST',
        body,
        headers: { 'content-type': type },
      })
      onPublished()
      return `Published at ${time(Date.now())}.`
    })
  }
  return (
    <Card title="Publish a message">
      <form class="fields" onSubmit={submit}>
        <label>
          Data
          <textarea
            rows={5}
            required
            spellcheck={false}
            placeholder={type === JSON_TYPE ? '{ "hello": "world" }' : 'Hello, world'}
            value={body}
            onInput={(event) => setBody(event.currentTarget.value)}
          />
        </label>
        <div class="actions">
          <select aria-label="Format" value={type} onChange={(event) => setType(event.currentTarget.value)}>
            <option value={JSON_TYPE}>JSON</option>
            <option value="text/plain">Text</option>
          </select>
          <button class="primary" aria-disabled={action.busy}>
            Publish
          </button>
        </div>
        <Outcome of={action} />
      </form>
    </Card>
  )
}
