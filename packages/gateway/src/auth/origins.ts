import type { IncomingMessage } from 'node:http'
import { TidewireError } from '@tidewire/protocol'
import { quote } from '@tidewire/protocol/internal'

export const isLoopback = (host = ''): boolean =>
  /^(localhost|.+\.localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host)

const parse = (url: string) => (URL.canParse(url) ? new URL(url) : undefined)

export const OPEN_ADVICE =
  'Set an API key or a JWT secret (TIDEWIRE_API_KEY, TIDEWIRE_JWT_SECRET) to serve others.'

/** `Host` is checked against DNS rebinding, and `Origin` against other sites' pages in the developer's browser. */
export function assertLocal({ headers: { host = '', origin }, socket }: IncomingMessage): void {
  let stranger: string | undefined
  if (!isLoopback(host.replace(/:\d+$/, ''))) stranger = `the host ${quote(host)}`
  else if (origin !== undefined && !isLoopback(parse(origin)?.hostname))
    stranger = `the origin ${quote(origin)}`
  else if (socket.remoteAddress !== undefined && !isLoopback(socket.remoteAddress))
    stranger = 'another machine'
  if (stranger) {
    throw new TidewireError(
      'forbidden',
      `This gateway has no auth, so it serves loopback only, not ${stranger}. ${OPEN_ADVICE}`,
    )
  }
}

/** A request passes if it comes from no page, from a page of the gateway's own host, or from one of `origins`. */
export function assertOrigin({ headers: { host, origin } }: IncomingMessage, origins: string[]): void {
  if (
    origin === undefined ||
    origins.includes(origin) ||
    (host && parse(origin)?.host === host.toLowerCase())
  )
    return
  throw new TidewireError(
    'forbidden',
    `The origin ${quote(origin)} is not allowed. Add it to the gateway's origins.`,
  )
}
