import type { EventEmitter } from 'node:events'

/** Sockets or replies that have yet to close. */
export class Pending<Item extends EventEmitter> {
  readonly items = new Set<Item>()
  #onEmpty: (() => void) | undefined

  add(item: Item): void {
    this.items.add(item)
    item.on('close', () => {
      this.items.delete(item)
      if (this.items.size === 0) this.#onEmpty?.()
    })
  }

  /** Resolves when none is left, or after `graceMs`. */
  async closed(graceMs: number): Promise<void> {
    if (this.items.size === 0) return
    await new Promise<void>((resolve) => {
      const deadline = setTimeout(resolve, graceMs)
      this.#onEmpty = () => resolve(clearTimeout(deadline))
    })
  }
}
