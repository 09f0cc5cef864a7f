/** The value below which `share` of the values lie, interpolated between its neighbours. */
export function percentile(values, share) {
  const sorted = Float64Array.from(values).sort()
  const place = (sorted.length - 1) * share
  const below = sorted[Math.floor(place)]
  return below + (sorted[Math.ceil(place)] - below) * (place % 1)
}

/** One figure over a subject's repeats. A subject that failed even once has none. */
export function summarize({ samples, errors }, key) {
  if (errors.length > 0) return undefined
  const values = samples.map((figures) => figures[key])
  return { median: percentile(values, 0.5), min: Math.min(...values), max: Math.max(...values) }
}

/** The ratio of two summaries' medians, if both exist and the second is more than zero. */
export const ratio = (summary, reference) =>
  summary && reference?.median > 0 ? summary.median / reference.median : undefined
