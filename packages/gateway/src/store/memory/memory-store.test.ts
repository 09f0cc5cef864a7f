import { systemRuntime } from '@tidewire/protocol/internal'
import { expect, onTestFinished, test } from 'vitest'
import { append, LIFETIMES, newChannel, readAll } from '../store.support.js'
import { HEAD_ONLY } from '../store.js'
import { MemoryStore } from './memory-store.js'

function open(embeddedStoreBytes) {
  const store = new MemoryStore({ ...LIFETIMES, embeddedStoreBytes }, systemRuntime)
  onTestFinished(() => store.close())
  return store
}

test('makes room by dropping the oldest messages of any channel', async () => {
  const store = open(1_000_000)
  const channels = [newChannel(), newChannel(), newChannel()]
  for (const channel of channels) await append(store, channel, Array(4).fill(new Uint8Array(100_000)))
  const kept = await Promise.all(channels.map((channel) => readAll(store, channel)))
  expect(kept.map(({ length, head }) => [length, head.count])).toEqual([
    [1, 4],
    [4, 4],
    [4, 4],
  ])
})

test('refuses new channels once empty ones fill half of it', async () => {
  const store = open(20_000)
  for (let n = 0; n < 11; n++) await store.read(newChannel(), HEAD_ONLY)
  await expect(store.read(newChannel(), HEAD_ONLY)).rejects.toMatchObject({ code: 'limit_exceeded' })
})
