import { CHROMIUM, REDIS, requireProgram } from './programs.js'
import { run } from './run.js'
import { buildIfNeeded, installIfNeeded } from './workspace.js'

requireProgram(REDIS)
requireProgram(CHROMIUM)
installIfNeeded()
// Before the linter, which reads the built packages' types.
buildIfNeeded()

run('oxfmt --check')
run('oxlint --type-aware')
run('tsc -b')
run('vitest run')
run('playwright test')
