import { useInsertionEffect, useRef } from 'react'

/** Holds the value of the last committed render. An insertion effect runs before any child's effects. */
export function useLatest<V>(value: V): { readonly current: V } {
  const ref = useRef(value)
  useInsertionEffect(() => {
    ref.current = value
  })
  return ref
}
