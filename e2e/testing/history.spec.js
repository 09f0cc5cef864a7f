import { failureOf, publishAll, range } from '../faults/messages.js'
import { expect, test } from '../faults/rig.js'
import { withTestGateway } from './rig.js'

/** Every kind of page of a channel as it is filled, trimmed, ended and wiped, with cursors as their places. */
async function transcript(client, { trim, wipe }) {
  const pages = []
  const cursors = [await client.head('news'), ...(await publishAll(client, 'news', range(10)))]
  const place = (cursor) => cursors.indexOf(cursor)
  async function read(when) {
    const starts = [
      {},
      { from: 'earliest' },
      { from: 'latest' },
      { from: { last: 0 } },
      { from: { last: 4 } },
    ]
    for (const i of [0, 1, 2, 4, 5, 9, 10]) starts.push({ from: cursors[i] }, { before: cursors[i] })
    for (const [start, options] of starts.entries()) {
      for (const limit of [undefined, 3]) {
        const { messages, cursor, gap, hasMore, ended } = await client.history('news', { ...options, limit })
        const data = messages.map((message) => message.data).join()
        const loss = gap && [gap.reason, gap.missed, place(gap.cursor)]
        pages.push(JSON.stringify({ when, start, limit, data, cursor: place(cursor), loss, hasMore, ended }))
      }
    }
  }
  await read('filled')
  await trim(6)
  await read('trimmed')
  cursors.push((await client.end('news')).cursor)
  pages.push((await failureOf(client.publish('news', 'late'))).code)
  await read('ended')
  await wipe()
  cursors.push(await client.head('news'), ...(await publishAll(client, 'news', ['a', 'b'])))
  await read('wiped')
  return pages
}

test('the test gateway gives the same pages as a gateway on Redis', async ({ rig }) => {
  const redis = rig.redis.client
  const real = await transcript(rig.client((await rig.gateway()).url), {
    async trim(keep) {
      const [, [key]] = await redis.scan(0, 'MATCH', '*news*', 'COUNT', 1000, 'TYPE', 'stream')
      await redis.xtrim(key, 'MAXLEN', keep)
    },
    wipe: () => redis.flushall(),
  })
  const faked = await withTestGateway((fake, client) =>
    transcript(client(), { trim: (keep) => fake.trim('news', keep), wipe: fake.reset }),
  )
  expect(faked).toEqual(real)
})
