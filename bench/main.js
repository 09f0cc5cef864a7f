// Runs before anything is installed, so all that it imports must need Node alone.
import { startNode } from '../e2e/support/process.js'
import { readOptions } from './options.js'
import { prepare } from './prepare.js'
import { formatNumber } from './report/format.js'
import { assertSavable, save } from './report/save.js'
import { tables } from './report/tables.js'
import { scenarios } from './scenarios/index.js'

/** Resolves to `{ figures }` or `{ error }`, from a process that inherits no heap or compiled code. */
async function measure(name, subject) {
  const { stdout, stderr } = await startNode('bench/driver/measure.js', [name, JSON.stringify(subject)])
    .exited
  return stdout ? JSON.parse(stdout) : { error: `The driver crashed: ${stderr.trim()}` }
}

function headline(name, figures) {
  const [key, { label }] = Object.entries(scenarios[name].figures)[0]
  return `${label}: ${formatNumber(figures[key])}`
}

const { plan, repeat, shouldBuild, shouldSave } = readOptions(process.argv.slice(2))
prepare({ shouldBuild })
if (shouldSave) assertSavable(Object.keys(plan))

const total = repeat * Object.values(plan).flat().length
const results = {}
let started = 0
for (const [name, subjects] of Object.entries(plan)) {
  results[name] = subjects.map((subject) => ({ ...subject, samples: [], errors: [] }))
  // The systems take turns, so that a slow minute on the machine does not fall on one of them alone.
  for (let round = 0; round < repeat; round++) {
    for (const [index, subject] of subjects.entries()) {
      process.stderr.write(`[${++started}/${total}] ${name} ${subject.size ?? subject.system} ... `)
      const begin = performance.now()
      const { figures, error } = await measure(name, subject)
      const row = results[name][index]
      if (figures) row.samples.push(figures)
      else {
        row.errors.push(error)
        process.exitCode = 1
      }
      const seconds = Math.round((performance.now() - begin) / 1000)
      console.error(`${figures ? headline(name, figures) : `FAILED: ${error}`} (${seconds} s)`)
    }
  }
}

if (shouldSave && process.exitCode) console.error('Nothing was saved, because a measurement failed.')
console.log(`\n${tables(shouldSave && !process.exitCode ? save(results) : results)}`)
