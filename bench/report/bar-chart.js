import { formatNumber } from './format.js'

const WIDTH = 720
const MARGIN = 16
const TOP = 62
const ROW = 26
const VALUE_WIDTH = 90

// The chart brings its own background, as a page's theme need not be the one that the image is told.
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --bar: #afb8c1; --ours: #54aeff }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --bar: #4d5560; --ours: #1f6feb }
  }
  text { font: 13px system-ui, sans-serif; fill: var(--ink) }
  path { stroke: var(--ink); fill: none }
  .title { font-size: 15px; font-weight: 600 }
  .note { font-size: 12px; fill: var(--faint) }
`

const escape = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;')

/**
 * An SVG of horizontal bars from zero. A bar is `{ label, summary, ours }`: it reaches the median, with a
 * whisker from the least to the most. One without a summary shows its `absent` text.
 */
export function barChart({ title, note, bars }) {
  const left = MARGIN + 10 + 7 * Math.max(...bars.map(({ label }) => label.length))
  const most = Math.max(...bars.map(({ summary }) => summary?.max ?? 0)) || 1
  const x = (value) => Math.round(left + (Math.max(0, value) / most) * (WIDTH - left - VALUE_WIDTH))
  const height = TOP + bars.length * ROW + MARGIN / 2

  const rows = bars.flatMap(({ label, summary, ours, absent = 'failed' }, index) => {
    const y = TOP + index * ROW
    const name = `<text x="${left - 10}" y="${y + 14}" text-anchor="end">${escape(label)}</text>`
    if (!summary) return [name, `<text x="${left}" y="${y + 14}" class="note">${absent}</text>`]
    const { median, min, max } = summary
    return [
      name,
      `<rect x="${left}" y="${y}" width="${Math.max(1, x(median) - left)}" height="18" style="fill: var(--${ours ? 'ours' : 'bar'})"/>`,
      `<path d="M${x(min)} ${y + 5}v8m0 -4H${x(max)}m0 -4v8"/>`,
      `<text x="${x(max) + 8}" y="${y + 14}">${formatNumber(median)}</text>`,
    ]
  })

  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">
<title>${escape(title)}</title>
<style>${STYLE}</style>
<rect width="100%" height="100%" rx="6" style="fill: var(--paper)"/>
<text x="${MARGIN}" y="26" class="title">${escape(title)}</text>
<text x="${MARGIN}" y="45" class="note">${escape(note)}</text>
${rows.join('\n')}
</svg>
`
}
