import { TidewireError } from '@tidewire/protocol'
import { FULL_ACCESS } from '../../packages/gateway/src/auth/grants.ts'
import { Channels } from '../../packages/gateway/src/channels/channels.ts'
import { Session } from '../../packages/gateway/src/edges/socket/session.ts'
import { RemoteStore } from './remote-store.js'

/** The real core of a gateway, behind stand-ins for its servers. Only the expiry of a token is checked. */
export class Gateway {
  alive = true
  #context

  constructor(world, shards, options) {
    const after = (ms, task) => world.after(ms, () => this.alive && task())
    const runtime = { now: world.now, random: world.random, after }
    this.store = new RemoteStore(world, runtime, shards)
    this.channels = new Channels(this.store, options, runtime)
    this.#context = { channels: this.channels, runtime, limits: options.limits }
  }

  identify(token) {
    const expiresAt = Math.round(JSON.parse(atob(token.split('.')[1])).exp * 1000)
    if (expiresAt > this.#context.runtime.now()) return { ...FULL_ACCESS, expiresAt }
    throw new TidewireError('unauthorized', 'The token has expired.')
  }

  accept(link, token, credit) {
    return new Session(link, this.#context, this.identify(token), credit)
  }

  async answer({ path, headers, body }) {
    try {
      this.identify(headers.authorization.slice('Bearer '.length))
      const json = path === '/v1/publish' ? this.#publish(body, headers) : this.#end(path.split('/')[3])
      return { status: 200, body: JSON.stringify(await json) }
    } catch (error) {
      if (!(error instanceof TidewireError)) throw error
      const status = { unauthorized: 401, channel_ended: 409 }[error.code] ?? 503
      return { status, body: JSON.stringify({ error }) }
    }
  }

  async #publish(body, headers) {
    const drafts = JSON.parse(body).messages.map(({ data, ...draft }) => ({
      ...draft,
      payload: JSON.stringify(data),
    }))
    const results = await this.channels.publish(drafts, { key: headers['idempotency-key'] })
    return { results: results.map((result) => ('cursor' in result ? result : { error: result })) }
  }

  async #end(channel) {
    const [result] = await this.channels.publish([{ channel, payload: null }], {})
    if (result instanceof TidewireError) throw result
    return result
  }
}
