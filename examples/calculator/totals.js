import { setTimeout as sleep } from 'node:timers/promises'
import { GROUPS, OUTCOMES, TOTALS } from './settings.js'

const NOTHING_YET = { result: 0, last_result: null, processed: 0, errors: 0, last_error: null }

export async function readTotals(client) {
  const { messages } = await client.history(TOTALS, { from: { last: 1 } })
  const groups = Object.fromEntries(GROUPS.map((group) => [group, { ...NOTHING_YET }]))
  return messages[0]?.data ?? { through: 'earliest', exact: true, ...groups }
}

function count(totals, { result, error }) {
  if (error === undefined) {
    totals.result += result
    totals.last_result = result
    totals.processed++
  } else {
    totals.errors++
    totals.last_error = error
  }
}

/**
 * Folds outcomes into totals for as long as the process lives. A snapshot holds the totals together with the
 * cursor that they reach, so after a crash the fold goes on from there and counts nothing twice.
 */
export async function keepTotals(client) {
  const totals = await untilDone(() => readTotals(client))
  const outcomes = client.subscribe(OUTCOMES, {
    from: totals.through,
    onGap: () => void (totals.exact = false),
  })
  for await (const batch of outcomes.batches()) {
    for (const { data } of batch) if (GROUPS.includes(data?.group)) count(totals[data.group], data)
    totals.through = batch.at(-1).cursor
    await untilDone(() => client.publish(TOTALS, totals))
  }
}

/** The client gives up on a call after a while. An outage may last longer. */
async function untilDone(call) {
  for (;;) {
    try {
      return await call()
    } catch (error) {
      if (!error.retryable) throw error
      console.error(`Trying again: ${error.message}`)
      await sleep(1000)
    }
  }
}
