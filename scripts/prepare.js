// npm runs `prepare` twice when it installs from a git URL.
import { buildIfNeeded } from './workspace.js'

buildIfNeeded()
