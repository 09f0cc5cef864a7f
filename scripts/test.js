import './test-programs.js'
import { run } from './run.js'
import { buildIfNeeded, installIfNeeded } from './workspace.js'

installIfNeeded()
// Before the build, which then need not compile again.
run('tsc -b')
// Before the linter, which reads the built packages' types.
buildIfNeeded()

run('oxfmt --check')
run('oxlint --type-aware')
run('vitest run')
run('playwright test')
