export { consume } from './worker/consume.js'
export { NonRetryableError } from './worker/failure.js'
export type { ConsumeOptions, Handler, HandlerContext, Worker } from './worker/types.js'
export type { GroupPolicy } from '@tidewire/protocol'
