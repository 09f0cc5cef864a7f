export interface HttpRequest {
  method: 'GET' | 'POST'
  /** Below the gateway's prefix, with the query. */
  path: string
  /** Names are in lower case. */
  headers: Record<string, string>
  body?: string
}

export interface HttpReply {
  status: number
  body: string
}

export interface HttpExchange {
  /** Rejects with `unavailable` when no whole reply came, and says `'not-stored'` if the request cannot have left. */
  reply: Promise<HttpReply>
  abort(): void
}

/** Sends one request, once. Timeouts and retries are the caller's. Throws if it cannot even try. */
export type Http = (request: HttpRequest) => HttpExchange
