import type { Cursor, Published, Result, TidewireError } from '@tidewire/protocol'
import { errorFromBody, type Draft } from '@tidewire/protocol/internal'
import { encodeBase64 } from '../platform/node.js'
import { channelPath, type HttpApi } from './api.js'

/** The outbox's `SendBatch`, over HTTP. */
export async function sendBatch(
  api: HttpApi,
  drafts: Draft[],
  key: string,
): Promise<(Published | TidewireError)[]> {
  const [first] = drafts
  if (first?.payload === null) {
    const { cursor } = await api.attempt<{ cursor: Cursor }>(
      { method: 'POST', path: `${channelPath(first.channel)}/end`, headers: { 'idempotency-key': key } },
      (json) => typeof json.cursor === 'string',
    )
    return [{ cursor, duplicate: false }]
  }
  const { results } = await api.attempt<{ results: Result<Published>[] }>(
    {
      method: 'POST',
      path: '/v1/publish',
      headers: { 'content-type': 'application/json', 'idempotency-key': key },
      body: `{"messages":[${drafts.map(toJson).join()}]}`,
    },
    (json) => json.results?.length === drafts.length,
  )
  return results.map((result) =>
    'error' in result
      ? errorFromBody({ outcome: result.error.retryable ? 'unknown' : 'not-stored', ...result.error })
      : result,
  )
}

/** The payload is JSON text already, and is spliced in rather than parsed and written again. */
function toJson({ channel, payload, idempotencyKey }: Draft): string {
  const data = typeof payload === 'string' ? payload : `"${encodeBase64(payload!)}","encoding":"base64"`
  const key = idempotencyKey === undefined ? '' : `,"idempotencyKey":${JSON.stringify(idempotencyKey)}`
  return `{"channel":${JSON.stringify(channel)},"data":${data}${key}}`
}
