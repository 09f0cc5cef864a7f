import { useState } from 'preact/hooks'

export interface Action {
  busy: boolean
  done?: string
  error?: Error
  /** `work` resolves to a sentence that says what it did. */
  run: (work: () => Promise<string>) => void
}

/** Runs one change at a time, and keeps its outcome. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false })
  function run(work: () => Promise<string>) {
    if (state.busy) return
    setState({ busy: true })
    work().then(
      (done) => setState({ busy: false, done }),
      (error: Error) => setState({ busy: false, error }),
    )
  }
  return { ...state, run }
}
