import type { Job } from './backlog.js'
import { Heap } from './heap.js'

/** The `dueAt` of a job that was handed back untried, which no policy on retries holds up. */
export const HANDED_BACK = -1

const byOrder = (a: Job, b: Job) => Number(b.redriven) - Number(a.redriven) || a.order - b.order
const byTime = (a: Job, b: Job) => a.dueAt! - b.dueAt! || byOrder(a, b)

/** The jobs of a group that wait for another delivery. */
export class Retries {
  readonly #due = new Heap(byTime)
  readonly #later = new Heap(byTime)
  readonly #inOrder = new Heap(byOrder)

  /** The one that an ordered group must deliver next. */
  get first(): Job | undefined {
    return this.#inOrder.first
  }

  /** When the next one falls due, of those that had not at the last `advance`. */
  get nextDueAt(): number | undefined {
    return this.#later.first?.dueAt
  }

  add(job: Job, dueAt: number): void {
    job.dueAt = dueAt
    this.#later.add(job)
    this.#inOrder.add(job)
  }

  delete(job: Job): void {
    for (const heap of [this.#due, this.#later, this.#inOrder]) heap.delete(job)
    job.dueAt = undefined
  }

  /** Call it before `due`. */
  advance(now: number): void {
    for (let job = this.#later.first; job && job.dueAt! <= now; job = this.#later.first) {
      this.#later.delete(job)
      this.#due.add(job)
    }
  }

  /** Up to `limit` of those that are due by `time`, earliest first. They stay until deleted. */
  due(time: number, limit: number): Job[] {
    const jobs: Job[] = []
    for (let job = this.#due.first; job && job.dueAt! <= time && jobs.length < limit; job = this.#due.first) {
      this.#due.delete(job)
      jobs.push(job)
    }
    for (const job of jobs) this.#due.add(job)
    return jobs
  }
}
