import { httpApi } from '../support/http.js'
import { runCli } from '../support/process.js'
import { expect, test } from '../support/test.js'
import { expectFailure, jsonLines } from './output.js'

const workersOf = ({ output }) =>
  jsonLines(output.stdout)
    .filter(({ msg }) => msg === 'A worker is ready')
    .map(({ worker }) => worker)

async function startWorkers(start) {
  const redis = await start.redis()
  const serve = start.cli(['serve', '--port', '0', '--workers', '2', '--redis', redis.url])
  const [, url] = await serve.printed(/listening on (http:[^"]+)"/)
  return { serve, url }
}

test('workers that die are replaced on the same port, and a subscriber resumes', async ({ start }) => {
  const { serve, url } = await startWorkers(start)
  await httpApi(url).publish([{ channel: 'a', data: 1 }])
  const tail = start.cli(['tail', 'a', '--from', 'earliest', '--url', url])
  await tail.printed(/"data":1/)

  for (const pid of workersOf(serve)) process.kill(pid, 'SIGKILL')
  await serve.printed(/(A worker is ready[^]*){4}/)
  await httpApi(url).publish([{ channel: 'a', data: 2 }])
  await tail.printed(/"data":2.*\n/)
  expect(jsonLines(tail.output.stdout).map(({ data }) => data)).toEqual([1, 2])
  expect(serve.output.stdout.match(/listening on/g)).toHaveLength(1)
})

test('SIGTERM is passed on, and every worker shuts down', async ({ start }) => {
  const { serve } = await startWorkers(start)
  const { status, stdout, stderr } = await serve.kill('SIGTERM')
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
  const closed = jsonLines(stdout).filter(({ msg }) => msg === 'Shutting down')
  expect(new Set(closed.map(({ pid }) => pid))).toEqual(new Set(workersOf(serve)))
  expect(closed).toHaveLength(2)
})

test('a failure to start is one line, however many workers there are', async ({ start }) => {
  const [redis, { port }] = await Promise.all([start.redis(), start.gateway()])
  const result = await runCli(['serve', '--port', `${port}`, '--workers', '3', '--redis', redis.url])
  expectFailure(result, /in use/)
})

for (const [args, env, message] of [
  [['--workers', '2'], {}, /embedded store.*--redis/],
  [['--workers', '0'], {}, /--workers must be a whole number from 1/],
  [[], { TIDEWIRE_MIN_REPLICAS: '1' }, /minReplicas: needs redis/],
]) {
  test(`serve with ${[...args, ...Object.keys(env)].join(' ')} is one line`, async () => {
    expectFailure(await runCli(['serve', '--port', '0', ...args], { env }), message)
  })
}
