// Stands in for a language model: any async iterable of text will do.
import { setTimeout as sleep } from 'node:timers/promises'

const TOKEN_MS = 50

export const replyTo = (question) =>
  [
    `You asked: “${question}” I am only a script, so I give everyone the same advice: reload this page now.`,
    'The server does not notice. It goes on publishing each word to a channel made for this answer, whether or not anyone is listening.',
    'The page finds the name of that channel in its address, and reads it from the earliest message. What you had already seen comes back at once, and the rest follows live, with no word lost or repeated.',
    'When there is nothing more to say, the server ends the channel, and the loop in the page finishes.',
  ].join('\n\n')

export async function* generate(question) {
  for (const token of replyTo(question).match(/\S+\s*/g)) {
    await sleep(TOKEN_MS)
    yield token
  }
}
