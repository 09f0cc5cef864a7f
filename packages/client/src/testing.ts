export { createTestGateway } from './testing/gateway.js'
export type { TestGateway, TestGatewayOptions } from './testing/types.js'
