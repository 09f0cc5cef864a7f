export const JOBS = 'calculator:jobs'
export const OUTCOMES = 'calculator:outcomes'
export const TOTALS = 'calculator:totals'
export const GROUPS = ['addition', 'division']

/** Compose files leave unset variables empty. */
export const variable = (name) => process.env[name]?.trim() || undefined

export const token = () => variable('TIDEWIRE_TOKEN') ?? variable('TIDEWIRE_API_KEY')

export function fail(message) {
  console.error(`error: ${message}`)
  process.exit(1)
}

export function wholeNumber(name, text, max) {
  if (/^\d+$/.test(text) && Number(text) <= max) return Number(text)
  return fail(`${name} must be a whole number from 0 to ${max}, but got ${JSON.stringify(text)}.`)
}
