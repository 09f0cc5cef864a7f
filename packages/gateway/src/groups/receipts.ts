import { TidewireError } from '@tidewire/protocol'
import { quote } from '@tidewire/protocol/internal'
import type { Lease } from '../store/group-store.js'

const FORMAT = /^([\da-z]{10})\.([a-z]\d{1,15}-\d{1,15})\.(\d{1,9})\.([\w-]{1,340})$/

export const encodeReceipt = ({ epoch, ref, attempt, consumer }: Lease): string =>
  `${epoch}.${ref}.${attempt}.${Buffer.from(consumer).toString('base64url')}`

export function decodeReceipt(receipt: string): Lease {
  const [, epoch, ref = '', attempt, consumer = ''] = FORMAT.exec(receipt) ?? []
  if (!epoch)
    throw new TidewireError(
      'invalid_request',
      `${quote(receipt)} is no receipt. Pass the "receipt" of a pulled message.`,
    )
  return { epoch, ref, attempt: Number(attempt), consumer: Buffer.from(consumer, 'base64url').toString() }
}
