import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { arch, availableParallelism, cpus, totalmem } from 'node:os'
import { isDeepStrictEqual } from 'node:util'
import { repositoryPath } from '../../e2e/support/process.js'
import { stop } from '../../scripts/run.js'
import { PEER_VERSIONS } from '../prepare.js'
import { scenarios } from '../scenarios/index.js'
import { chartOf } from './charts.js'
import { tables } from './tables.js'

const RESULTS = repositoryPath('bench/results.json')
const PAGE = repositoryPath('docs/performance.md')
const CHARTS = repositoryPath('docs/performance')

const describeSetup = () => ({
  cpu: cpus()[0].model,
  architecture: arch(),
  cores: availableParallelism(),
  memoryGiB: Math.round(totalmem() / 2 ** 30),
  node: process.versions.node,
  redis: /v=(\S+)/.exec(execFileSync(process.env.REDIS_SERVER, ['--version'], { encoding: 'utf8' }))[1],
  peers: PEER_VERSIONS,
})

const rounded = (_, value) => (typeof value === 'number' ? Number(value.toPrecision(4)) : value)

function updatePage({ cpu, cores, memoryGiB, node, redis, peers }, results) {
  const versions = Object.entries(peers).map(([name, version]) => `\`${name}\` ${version}`)
  const machine = `Measured on ${cores} cores (${cpu}) with ${memoryGiB} GiB, Node ${node} and Redis ${redis}.`
  const text = `${machine} The peers use ${versions.join(', ')}.\n\n${tables(results, { withCharts: true })}`
  const between = /(?<=<!-- results -->)[^]*(?=<!-- end of results -->)/
  writeFileSync(
    PAGE,
    readFileSync(PAGE, 'utf8').replace(between, () => `\n\n${text}\n\n`),
  )
}

const readSaved = () => (existsSync(RESULTS) ? JSON.parse(readFileSync(RESULTS, 'utf8')) : { results: {} })

/** Stops unless saving the scenarios `names` would leave a page of figures from one setup. */
export function assertSavable(names) {
  const { setup, results } = readSaved()
  if (isDeepStrictEqual(setup, describeSetup()) || Object.keys(results).every((name) => names.includes(name)))
    return
  stop(
    'The saved results are from another machine or other versions. Name no scenario, to replace them all.',
    2,
  )
}

/** Writes and returns the results. Scenarios that were not run keep theirs. */
export function save(measured) {
  const setup = describeSetup()
  const kept = readSaved().results
  const results = {}
  for (const name of Object.keys(scenarios)) {
    const subjects = measured[name] ?? kept[name]
    if (subjects) results[name] = subjects
  }

  writeFileSync(RESULTS, JSON.stringify({ setup, results }, rounded, 2))
  updatePage(setup, results)
  execFileSync(repositoryPath('node_modules/.bin/oxfmt'), [RESULTS, PAGE], { cwd: repositoryPath('') })
  mkdirSync(CHARTS, { recursive: true })
  for (const [name, subjects] of Object.entries(measured)) {
    writeFileSync(`${CHARTS}/${name}.svg`, chartOf(name, subjects))
  }
  console.error('Saved bench/results.json, and the tables and charts of docs/performance.md.')
  return results
}
