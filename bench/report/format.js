const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 })

export const formatNumber = (value) => threeDigits.format(value)

export function formatSummary(summary) {
  if (!summary) return 'failed'
  const [median, min, max] = [summary.median, summary.min, summary.max].map(formatNumber)
  return min === max ? median : `${median} (${min} to ${max})`
}

export const formatRatio = (ratio) => (ratio === undefined ? '' : `${formatNumber(ratio)}×`)
