// Loaded into a server ahead of its own code. Resident memory moves by megabytes with the collector's
// timing, which would drown a small size's figure; what survives a collection does not.
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

setFlagsFromString('--expose-gc')
const collect = runInNewContext('gc')
let readings = 0

process.on('SIGUSR2', () => {
  // Buffers that one collection finds dead are counted until the next.
  collect()
  collect()
  const { heapUsed, external } = process.memoryUsage()
  console.log(`live bytes #${readings++}: ${heapUsed + external}`)
})
