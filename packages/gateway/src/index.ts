export { TidewireError } from '@tidewire/protocol'
export type {
  Cursor,
  From,
  Gap,
  HistoryOptions,
  Message,
  Page,
  Published,
  PublishOptions,
} from '@tidewire/protocol'
export type { AuthOptions } from './auth/auth.js'
export type { Grants } from './auth/grants.js'
export type { AttachOptions } from './edges/mount.js'
export { createGateway, type Gateway } from './gateway.js'
export type { Logger } from './logger.js'
export type { ChannelRule, GatewayOptions, Limits } from './options.js'
