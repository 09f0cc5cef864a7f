import { useEffect, useState } from 'preact/hooks'

export interface Resource<T> {
  /** The last good answer. It outlasts a passing failure. */
  value?: T
  error?: Error
  reload: () => void
}

export const codeOf = (error: Error | undefined) => (error as { code?: string } | undefined)?.code

/** Loads when `key` changes, and then `everyMs` after each answer while the page is visible. */
export function useResource<T>(
  key: string,
  load: (signal: AbortSignal) => Promise<T>,
  everyMs?: number,
): Resource<T> {
  const [state, setState] = useState<{ key: string; value?: T; error?: Error }>({ key })
  const [reloads, setReloads] = useState(0)

  useEffect(() => {
    const controller = new AbortController()
    const { signal } = controller
    let timer: number | undefined
    function schedule() {
      if (everyMs) timer = setTimeout(() => (document.hidden ? schedule() : void refresh()), everyMs)
    }
    async function refresh() {
      try {
        const value = await load(signal)
        if (signal.aborted) return
        setState({ key, value })
      } catch (cause) {
        if (signal.aborted) return
        const error = cause as Error
        const gone = codeOf(error) === 'not_found'
        setState((last) => ({ key, error, value: last.key === key && !gone ? last.value : undefined }))
      }
      schedule()
    }
    void refresh()
    return () => {
      controller.abort()
      clearTimeout(timer)
    }
  }, [key, reloads])

  return { ...(state.key === key && state), reload: () => setReloads((last) => last + 1) }
}
