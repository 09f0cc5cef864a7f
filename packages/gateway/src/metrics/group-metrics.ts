import { TidewireError } from '@tidewire/protocol'
import { Gauge, Registry } from 'prom-client'
import type { Channels } from '../channels/channels.js'
import type { GroupStore } from '../store/group-store.js'

export const MAX_REPORTED_GROUPS = 500
/** Groups that are read at once. Publishes wait behind them. */
const STEP = 10

const FIGURES = [
  ['lag', 'Messages that a group has yet to be given.'],
  ['pending', 'Messages that a group was given and has not acknowledged.'],
  ['dead', "A group's dead letters."],
] as const

/** The groups' figures, which are the store's and so the same on every gateway. Empty while the store is away. */
export async function groupMetrics(groups: GroupStore, channels: Channels): Promise<Registry> {
  const registry = new Registry()
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers: [registry] })
  const gauges = FIGURES.map(
    ([figure, help]) => [figure, gauge(`tidewire_group_${figure}`, help, 'channel', 'group')] as const,
  )

  async function measure({ channel, name }: { channel: string; name: string }): Promise<void> {
    try {
      const summary = await groups.describe({ channel: channels.channel(channel), name }, 0)
      for (const [figure, each] of gauges) each.set({ channel, group: name }, summary[figure])
    } catch (error) {
      if (!(error instanceof TidewireError && error.code === 'not_found')) throw error
    }
  }

  try {
    const { total, first } = await groups.list(MAX_REPORTED_GROUPS)
    for (let at = 0; at < first.length; at += STEP) await Promise.all(first.slice(at, at + STEP).map(measure))
    gauge('tidewire_groups_unreported', 'Groups past the limit of what is reported.').set(
      total - first.length,
    )
  } catch (error) {
    if (!(error instanceof TidewireError)) throw error
    registry.clear()
  }
  return registry
}
