// Stands in for an app's own sign-in: whoever opens the page becomes a guest.
import { randomUUID } from 'node:crypto'
import { parse } from 'cookie'

const MAX_SESSIONS = 1000
const sessions = new Map()
let guests = 0

/** Reads the header itself, because the gateway's requests do not pass through Express's middleware. */
export const userOf = (request) => sessions.get(parse(request.headers.cookie ?? '').board_session)

export function signIn(request, response, next) {
  if (!userOf(request)) {
    const id = randomUUID()
    sessions.set(id, `Guest ${++guests}`)
    if (sessions.size > MAX_SESSIONS) sessions.delete(sessions.keys().next().value)
    response.cookie('board_session', id, { httpOnly: true, sameSite: 'lax' })
  }
  next()
}
