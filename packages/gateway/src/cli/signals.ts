import cluster from 'node:cluster'

/**
 * Resolves at the first SIGTERM or SIGINT. A second one finds no listener, and ends the process at once; but not
 * a worker, which gets one signal twice when it is sent to the whole group, as Ctrl-C and systemd do.
 */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals) => {
      if (cluster.isPrimary) process.off('SIGTERM', stop).off('SIGINT', stop)
      resolve(signal)
    }
    process.on('SIGTERM', stop).on('SIGINT', stop)
  })
}
