import { useLayoutEffect, useState } from 'preact/hooks'

/** For each subject, the mounted components that have claimed it, earliest first. */
const claims = new Map<string, ((granted: string) => void)[]>()

/** True in just one of the components that pass the same `subject`. When that one lets go, the next takes over. */
export function useFirstClaim(subject: string | undefined): boolean {
  const [granted, grant] = useState<string>()
  useLayoutEffect(() => {
    if (subject === undefined) return undefined
    const queue = claims.get(subject) ?? []
    claims.set(subject, queue)
    if (queue.push(grant) === 1) grant(subject)
    return () => {
      grant(undefined)
      queue.splice(queue.indexOf(grant), 1)
      if (queue[0]) queue[0](subject)
      else claims.delete(subject)
    }
  }, [subject])
  return subject !== undefined && granted === subject
}
