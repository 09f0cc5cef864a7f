import { useEffect, useRef, useState } from 'preact/hooks'
import { setToken } from '../data/session.js'
import { Problem } from '../parts/feedback.js'
import { Page } from '../parts/layout.js'

export function SignIn({ refusal, onDone }: { refusal: string; onDone: () => void }) {
  const input = useRef<HTMLInputElement>(null)
  const [problem, setProblem] = useState(refusal)
  useEffect(() => input.current?.focus(), [])

  function submit(event: Event) {
    event.preventDefault()
    const token = input.current!.value.trim().replace(/^Bearer +/i, '')
    if (!/^[ -~]+$/.test(token)) {
      setProblem('A token has only ASCII letters, digits and punctuation. Copy it again.')
      return
    }
    setToken(token)
    onDone()
  }
  return (
    <div class="narrow">
      <Page title="Sign in">
        <form class="card fields" onSubmit={submit}>
          <p>
            Paste the gateway's API key, or a JWT that grants <code>inspect</code>. It is kept in this tab
            until you close it or sign out.
          </p>
          <label>
            Token
            <input ref={input} type="password" autocomplete="off" required />
          </label>
          {problem && <Problem error={new Error(problem)} />}
          <button class="primary">Sign in</button>
        </form>
      </Page>
    </div>
  )
}
