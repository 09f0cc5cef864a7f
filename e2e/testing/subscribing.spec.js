import { test } from '@playwright/test'
import { describeSubscriptions } from '../faults/subscription-behaviour.js'
import { withTestGateway } from './rig.js'

/** A publisher that stays online, and takes a turn of the event loop as a request would. */
function publisherOf(fake) {
  const turn = (result) => new Promise((resolve) => setImmediate(resolve, result))
  return {
    publish: (channel, data) => turn(fake.publish(channel, data)),
    end: (channel) => turn(fake.end(channel)),
  }
}

for (const transport of ['websocket', 'poll']) {
  test.describe(`the test gateway over ${transport}`, () => {
    describeSubscriptions(
      test.extend({
        // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
        harness: ({}, use) =>
          withTestGateway((fake, client) =>
            use({
              client: client({ transports: [transport] }),
              publisher: publisherOf(fake),
              cut: fake.goOffline,
              restore: fake.goOnline,
              trim: fake.trim,
              wipe: fake.reset,
              subscribers: fake.subscribers,
            }),
          ),
      }),
    )
  })
}
