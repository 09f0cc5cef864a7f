import { buildIfNeeded, installIfNeeded } from './workspace.js'

installIfNeeded()
buildIfNeeded()
await import('../examples/board/server.js')
