import { CommandError } from './failure.js'

export interface Line {
  /** From 1. */
  number: number
  /** Without its line break. */
  bytes: Buffer
}

const LINE_FEED = 0x0a
const CARRIAGE_RETURN = 0x0d
/** Far above any message limit. It stops input that has no line breaks from filling memory. */
const MAX_LINE_BYTES = 64 * 1_048_576

/** Yields the lines that have arrived, in groups of at most `groupSize`. It reads on only when asked to. */
export async function* readLines(input: AsyncIterable<Buffer>, groupSize: number): AsyncGenerator<Line[]> {
  let number = 0
  let pieces: Buffer[] = []
  let length = 0

  const finishLine = (): Line => {
    const bytes = Buffer.concat(pieces)
    pieces = []
    length = 0
    return { number: ++number, bytes: bytes.at(-1) === CARRIAGE_RETURN ? bytes.subarray(0, -1) : bytes }
  }

  for await (const chunk of input) {
    const group: Line[] = []
    let start = 0
    for (let end; (end = chunk.indexOf(LINE_FEED, start)) >= 0; start = end + 1) {
      pieces.push(chunk.subarray(start, end))
      if (group.push(finishLine()) === groupSize) yield group.splice(0)
    }
    if (group.length > 0) yield group
    pieces.push(chunk.subarray(start))
    length += chunk.length - start
    if (length > MAX_LINE_BYTES) {
      throw new CommandError(
        `Line ${number + 1} is over ${MAX_LINE_BYTES} bytes. Give each message its own line.`,
      )
    }
  }
  if (length > 0) yield [finishLine()]
}
