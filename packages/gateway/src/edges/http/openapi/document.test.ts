import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { expect, onTestFinished, test } from 'vitest'
import { SECRET, start } from '../../edges.support.js'

async function startWithAuth() {
  const gateway = await start({ auth: { jwtSecret: SECRET } })
  const { paths } = await gateway.get('/openapi.json')
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      path,
      method: method.toUpperCase(),
    })),
  )
  return { ...gateway, paths, operations }
}

test('the document has every route but the console, and no other', async () => {
  const routes = []
  const watch = ({ fastify }) => fastify.addHook('onRoute', (route) => void routes.push(route))
  subscribe('fastify.initialization', watch)
  onTestFinished(() => void unsubscribe('fastify.initialization', watch))
  const { operations } = await startWithAuth()

  const served = routes
    .flatMap(({ method, url }) =>
      [method].flat().map((each) => `${each} ${url.replaceAll(/:(\w+)/g, '{$1}')}`),
    )
    .filter((route) => !/^(HEAD|OPTIONS|GET \/console)/.test(route))
  expect(operations.map(({ method, path }) => `${method} ${path}`).sort()).toEqual(served.sort())
})

test('the routes that it says need credentials are those that do', async () => {
  const { operations, call } = await startWithAuth()
  expect(operations.length).toBeGreaterThan(0)
  for (const { method, path, security } of operations) {
    const { status } = await call(method, path.replaceAll(/[{}]/g, ''))
    expect(status, `${method} ${path}`).toBe(security.length > 0 ? 401 : 200)
  }
})

test('parameters have the types and bounds that are checked', async () => {
  const { paths } = await startWithAuth()
  const parameter = (path, name) => paths[path].get.parameters.find((each) => each.name === name)
  expect(parameter('/v1/channels', 'limit')).toMatchObject({
    required: false,
    schema: { type: 'integer', minimum: 1, maximum: 1000, default: 100 },
  })
  expect(parameter('/v1/events', 'channel')).toMatchObject({ required: true, schema: { type: 'array' } })
  expect(parameter('/v1/events', 'mustExist').schema.type).toBe('boolean')
})
