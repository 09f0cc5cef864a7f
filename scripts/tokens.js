import { buildIfNeeded, installIfNeeded } from './workspace.js'

installIfNeeded()
buildIfNeeded()
await import('../examples/tokens/server.js')
