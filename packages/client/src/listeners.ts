/** Calls the app's listeners in microtasks, so that one that throws or calls back never meets a half-made change. */
export class Listeners<T> {
  readonly #entries = new Set<{ listener: (value: T) => void }>()

  add(listener: (value: T) => void): () => void {
    const entry = { listener }
    this.#entries.add(entry)
    return () => void this.#entries.delete(entry)
  }

  emit(value: T): void {
    for (const entry of this.#entries) {
      queueMicrotask(() => {
        if (this.#entries.has(entry)) entry.listener(value)
      })
    }
  }
}
