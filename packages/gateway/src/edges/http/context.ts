import type { Stats } from '@tidewire/protocol'
import type { Runtime } from '@tidewire/protocol/internal'
import type { Auth } from '../../auth/auth.js'
import type { Caller } from '../../auth/grants.js'
import type { Channels } from '../../channels/channels.js'
import type { Groups } from '../../groups/groups.js'
import type { Logger } from '../../logger.js'
import type { Limits } from '../../options.js'
import type { Catalog } from '../../store/group-store.js'
import type { Rate } from '../rates.js'
import type { Sessions } from '../sessions.js'

export interface HttpContext {
  auth: Auth
  channels: Channels
  groups: Groups
  catalog: Catalog
  limits: Limits
  logger: Logger
  runtime: Runtime
  sessions: Sessions
  publishRate: Rate
  subscribeRate: Rate
  stats: () => Promise<Stats>
  /** The metrics, as Prometheus reads them. */
  scrape: () => Promise<string>
  /** Why the gateway should get no traffic just now, if it should not. */
  unready(): string | undefined
}

export interface ChannelRoute {
  Params: { channel: string }
}

declare module 'fastify' {
  interface FastifyContextConfig {
    tokenInQuery?: boolean
  }
  interface FastifyRequest {
    /** Set on every route that needs credentials, before its body is read. */
    caller: Caller
  }
}
