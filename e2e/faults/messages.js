export const range = (length, first = 0) => Array.from({ length }, (_, i) => first + i)

/** The data of a subscription's next `count` messages. It stays open. */
export async function take(subscription, count) {
  const data = []
  while (data.length < count) {
    const { done, value } = await subscription.next()
    if (done) throw new Error(`The subscription finished after ${data.length} of ${count} messages.`)
    data.push(value.data)
  }
  return data
}

/** Resolves to the cursors. It publishes in rounds, because a client's queue is bounded. */
export async function publishAll(publisher, channel, items, round = 500) {
  const cursors = []
  for (let start = 0; start < items.length; start += round) {
    const calls = items.slice(start, start + round).map((data) => publisher.publish(channel, data))
    for (const { cursor } of await Promise.all(calls)) cursors.push(cursor)
  }
  return cursors
}

/** The error that `promise` rejects with. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, but got ${JSON.stringify(value)}.`)),
    (error) => error,
  )
