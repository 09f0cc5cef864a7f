import { setTimeout as sleep } from 'node:timers/promises'
import { rotation } from '../driver/load.js'
import { BROADCASTERS } from '../systems/index.js'
import { DELAYS, delaysOf } from './figures.js'

const WARM_UP = 500
const TIMED = 400
const PAUSE_MS = 5

export const quiet = {
  work: 'One subscriber, and one message at a time with 5 ms between them',
  systems: BROADCASTERS,
  figures: DELAYS,
  async run({ system, stack, publish, ledger }) {
    const delays = []
    const time = ({ at }) => delays.push(performance.now() - at)
    await system.subscribe(stack.url, 'news', ledger.inOrder(time))
    const send = rotation(publish, ['news'])
    for (let index = 0; index < WARM_UP + TIMED; index++) {
      if (index >= WARM_UP) await sleep(PAUSE_MS)
      await ledger.expect(1, () => send(performance.now()))
    }
    return delaysOf(delays.slice(WARM_UP))
  },
}
