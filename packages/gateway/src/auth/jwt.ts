import { TidewireError } from '@tidewire/protocol'
import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose'
import { explain } from '../explain.js'
import { grantsSchema, permissionsSchema, type Caller } from './grants.js'
import { z } from 'zod'

export interface JwtOptions {
  jwtSecret?: string
  jwksUrl?: string
  jwtAudience?: string
  jwtIssuer?: string
}

const claimsSchema = z.object({
  sub: grantsSchema.shape.sub,
  exp: z.number(),
  tidewire: permissionsSchema.optional(),
})

/** Resolves to nothing for a token that is no JWT at all. */
type Verifier = (token: string) => Promise<Caller | undefined>

/** Returns nothing where no way to verify tokens is configured. */
export function createJwtVerifier(options: JwtOptions): Verifier | undefined {
  const { jwtSecret, jwksUrl, jwtAudience: audience, jwtIssuer: issuer } = options
  if (jwtSecret === undefined && jwksUrl === undefined) return undefined
  const secret = jwtSecret === undefined ? undefined : new TextEncoder().encode(jwtSecret)
  const keySet = jwksUrl === undefined ? undefined : createRemoteJWKSet(new URL(jwksUrl))

  const findKey: JWTVerifyGetKey = async (header, token) => {
    if (header.alg === 'HS256' && secret) return secret
    if (!keySet) throw new errors.JOSEAlgNotAllowed('only HS256 is accepted')
    return keySet(header, token).catch((cause: unknown) => {
      const tokenAtFault = [
        errors.JWKSNoMatchingKey,
        errors.JWKSMultipleMatchingKeys,
        errors.JOSENotSupported,
      ]
      if (tokenAtFault.some((type) => cause instanceof type)) throw cause
      throw new TidewireError('unavailable', 'The keys that verify tokens cannot be fetched just now.', {
        cause,
      })
    })
  }

  return async (token) => {
    const verified = await jwtVerify(token, findKey, { audience, issuer, requiredClaims: ['exp'] }).catch(
      (error: Error) => {
        if (error instanceof errors.JWSInvalid) return undefined
        throw error instanceof TidewireError
          ? error
          : refused(error instanceof errors.JWTExpired ? 'it has expired' : error.message)
      },
    )
    if (!verified) return undefined
    const claims = claimsSchema.safeParse(verified.payload)
    if (!claims.success) throw refused(explain(claims.error))
    return { ...claims.data.tidewire, sub: claims.data.sub, expiresAt: claims.data.exp * 1000 }
  }
}

const refused = (why: string) => new TidewireError('unauthorized', `The token was refused: ${why}.`)
