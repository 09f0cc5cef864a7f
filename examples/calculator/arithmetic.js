import numbered from 'numbered'

/** `Number` alone would also take "", "0x10" and "Infinity". */
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i

function fromDigits(text) {
  if (DECIMAL.test(text.trim())) return Number(text)
  throw new Error(`${JSON.stringify(text)} is not a number.`)
}

const wordsOf = (text) =>
  text
    .toLowerCase()
    .replace('minus', 'negative')
    .split(/[\s,-]+/)
    .filter((word) => word !== '' && word !== 'and')
    .join(' ')

function fromDigitsOrWords(text) {
  const words = wordsOf(text)
  const number = numbered.parse(words)
  // The library skips words that it does not know, so its answer counts only if it spells the same.
  return Number.isFinite(number) && wordsOf(numbered.stringify(number)) === words ? number : fromDigits(text)
}

const OPERATIONS = {
  addition({ a, b }, attempt) {
    const read = attempt === 1 ? fromDigits : fromDigitsOrWords
    return read(a) + read(b)
  },
  division({ a, b }) {
    const [dividend, divisor] = [a, b].map(fromDigits)
    if (divisor === 0) throw new Error(`Cannot divide ${dividend} by zero.`)
    return dividend / divisor
  },
}

export function calculate(group, job, attempt) {
  // A job need not have come through the server: anyone with the grant can publish one.
  if (typeof job?.a !== 'string' || typeof job.b !== 'string') {
    throw new Error('A job must hold two strings, as in {"a": "10", "b": "2"}.')
  }
  const result = OPERATIONS[group](job, attempt)
  // One infinite result would spoil the total for good.
  if (Math.abs(result) <= Number.MAX_SAFE_INTEGER) return result
  throw new Error(`The result, ${result}, is too large to count.`)
}
