import { z } from 'zod'

const MAX_WAIT_SECONDS = 60

export const wholeNumber = z.string().regex(/^\d+$/, 'must be a whole number').transform(Number)

export const waitSchema = z.number().min(0).max(MAX_WAIT_SECONDS)

/** The shape alone: `parseStart` judges the value. */
export const fromSchema = z.union(
  [z.string(), z.object({ last: z.number() })],
  'must be a cursor, "latest", "earliest" or { "last": n }',
)

export const listQuerySchema = (after: RegExp) =>
  z.object({
    after: z.string().regex(after, 'must be the "next" of the page before').optional(),
    limit: wholeNumber.pipe(z.int().min(1).max(1000)).default(100),
  })
