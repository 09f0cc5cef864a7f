import { buildIfNeeded, installIfNeeded } from './workspace.js'

installIfNeeded()
buildIfNeeded()
await import('../examples/calculator/start.js')
