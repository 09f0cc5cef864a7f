// Loaded into a server ahead of its own code. Resident memory moves by megabytes with the collector's
// timing, which would drown a small size's figure; what survives a collection does not.
import { retainedBytes } from '../../e2e/support/heap.js'

let readings = 0

process.on('SIGUSR2', () => console.log(`live bytes #${readings++}: ${retainedBytes()}`))
