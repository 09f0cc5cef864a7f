/** Calls a gateway's HTTP routes without the SDK, and throws unless the answer is 200. */
export function httpApi(url, token) {
  async function call(path, init = {}) {
    const headers = { ...(token && { authorization: `Bearer ${token}` }), ...init.headers }
    const response = await fetch(url + path, { ...init, headers })
    const text = await response.text()
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`)
    return text
  }
  const channelPath = (channel) => `/v1/channels/${encodeURIComponent(channel)}`
  const pageText = (channel, query = 'from=earliest') => call(`${channelPath(channel)}/messages?${query}`)

  return {
    pageText,
    /** `messages` are `{ channel, data, encoding? }`. */
    async publish(messages) {
      const headers = { 'content-type': 'application/json' }
      const body = JSON.stringify({ messages })
      const { results } = JSON.parse(await call('/v1/publish', { method: 'POST', headers, body }))
      const failed = results.find((result) => result.error)
      if (failed) throw new Error(failed.error.message)
      return results
    },
    end: (channel) => call(`${channelPath(channel)}/end`, { method: 'POST' }),
    /** The data of every message that the channel holds. */
    async stored(channel) {
      const data = []
      for (let page = { cursor: 'earliest', hasMore: true }; page.hasMore;) {
        page = JSON.parse(await pageText(channel, `from=${page.cursor}&limit=1000`))
        data.push(...page.messages.map((message) => message.data))
      }
      return data
    },
  }
}
