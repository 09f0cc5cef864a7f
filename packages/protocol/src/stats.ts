/** What one gateway process last said of itself. Totals count from its start. */
export interface ProcessStats {
  /** Drawn when the process starts. */
  id: string
  host: string
  /** When these figures were taken, by the process's own clock. */
  at: number
  connections: { websocket: number; poll: number; sse: number }
  subscriptions: number
  readers: number
  publishes: number
  deliveries: number
  gaps: number
  refusals: number
}

/** The reply of `GET /v1/stats`. */
export interface Stats {
  /** `'all'` gateways on this store, or `'one'`, when the others cannot be heard. */
  scope: 'all' | 'one'
  /** As the gateway that answered sees it. */
  store: { kind: 'memory' | 'redis'; ready: boolean; latencyMs: number | null }
  processes: ProcessStats[]
}
