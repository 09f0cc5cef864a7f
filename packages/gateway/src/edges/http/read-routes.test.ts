import { expect, test } from 'vitest'
import { messagesOf, start } from '../edges.support.js'

async function filled(options) {
  const api = await start(options)
  const { results } = await api.batch([1, 2, 3, 4, 5].map((data) => ({ channel: 'a', data })))
  const read = (query) => api.get(`${messagesOf('a')}?${query}`)
  /** Every page from `cursor` on, in the direction `from` or `before`. */
  async function walk(direction, cursor) {
    const page = await read(`${direction}=${cursor}&limit=2`)
    const summary = [dataOf(page), page.gap?.missed, page.ended && 'ended'].filter(Boolean)
    return [summary, ...(page.hasMore ? await walk(direction, page.cursor) : [])]
  }
  return { ...api, read, walk, cursors: results.map(({ cursor }) => cursor) }
}
const dataOf = ({ messages }) => messages.map(({ data }) => data).join('')

test.each([
  ['', '12345'],
  ['last=2', '45'],
  ['limit=2', '45'],
  ['last=3&limit=1', '3'],
  ['last=0', ''],
  ['from=latest', ''],
])('?%s reads %j', async (query, data) => {
  expect(dataOf(await (await filled()).read(query))).toBe(data)
})

test('pages go both ways, also once the channel has ended', async () => {
  const { gateway, walk, cursors } = await filled()
  expect(await walk('from', 'earliest')).toEqual([['12'], ['34'], ['5']])
  expect(await walk('before', cursors[4])).toEqual([['34'], ['12']])
  const { cursor } = await gateway.end('a')
  expect(await walk('from', cursors[0])).toEqual([['23'], ['45', 'ended']])
  expect(await walk('from', cursor)).toEqual([['ended']])
  expect(await walk('before', cursor)).toEqual([['45'], ['23'], ['1']])
})

test('a trimmed beginning is a gap with its count both ways, but not for last', async () => {
  const { walk, read, cursors } = await filled({ channels: [{ pattern: 'a', maxMessages: 3 }] })
  expect(await walk('from', 'earliest')).toEqual([['34', 2], ['5']])
  expect(await walk('from', cursors[0])).toEqual([['34', 1], ['5']])
  expect(await walk('before', cursors[4])).toEqual([['34', 2]])
  expect((await read('last=5')).gap).toBeNull()
})

test.each(['from', 'before'])('%s a cursor of a lost history is a reset', async (direction) => {
  const [lost, { read }] = [await filled(), await filled()]
  expect((await read(`${direction}=${lost.cursors[2]}`)).gap).toMatchObject({ reason: 'reset', missed: null })
})

test.each([
  ['from=0', 'invalid_cursor'],
  ['before=latest', 'invalid_cursor'],
  ...[
    'limit=0',
    'limit=1001',
    'last=-1',
    'last=10001',
    'from=latest&last=1',
    'last=1&before=x',
    'last=1&last=2',
  ].map((query) => [query, 'invalid_request']),
])('?%s is %s', async (query, code) => {
  expect(await (await filled()).read(query)).toMatchObject({ status: 400, error: { code } })
})
