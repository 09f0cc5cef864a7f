import { useEffect, useState } from 'preact/hooks'
import { pauseAfter, takeReceived } from './pace.js'

export interface Resource<T> {
  /** The last good answer. It outlasts a passing failure. */
  value?: T
  error?: Error
  /** The wait until the next refresh. */
  pauseMs?: number
  reload: () => void
}

export const codeOf = (error: Error | undefined) => (error as { code?: string } | undefined)?.code

/** Loads when `key` changes, and then `everyMs` after each answer while the page is visible, or later after a large one. */
export function useResource<T>(
  key: string,
  load: (signal: AbortSignal) => Promise<T>,
  everyMs?: number,
): Resource<T> {
  const [state, setState] = useState<{ key: string } & Omit<Resource<T>, 'reload'>>({ key })
  const [reloads, setReloads] = useState(0)

  useEffect(() => {
    const controller = new AbortController()
    const { signal } = controller
    let timer: number | undefined
    function schedule(ms: number | undefined) {
      if (ms) timer = setTimeout(() => (document.hidden ? schedule(everyMs) : void refresh()), ms)
    }
    const nextPause = () => everyMs && pauseAfter(takeReceived(signal), everyMs)
    async function refresh() {
      try {
        const value = await load(signal)
        if (signal.aborted) return
        const pauseMs = nextPause()
        setState({ key, value, pauseMs })
        schedule(pauseMs)
      } catch (cause) {
        if (signal.aborted) return
        const error = cause as Error
        const gone = codeOf(error) === 'not_found'
        setState((last) => ({ key, error, value: last.key === key && !gone ? last.value : undefined }))
        schedule(nextPause())
      }
    }
    void refresh()
    return () => {
      controller.abort()
      clearTimeout(timer)
    }
  }, [key, reloads])

  return { ...(state.key === key && state), reload: () => setReloads((last) => last + 1) }
}
