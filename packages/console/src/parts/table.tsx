import type { ComponentChildren } from 'preact'

export interface Column<Row> {
  name: string
  kind?: 'number' | 'wide' | 'tight'
  cell: (row: Row) => ComponentChildren
}

interface Props<Row> {
  label: string
  rows: Row[]
  keyOf: (row: Row) => string
  columns: Column<Row>[]
  alarming?: (row: Row) => boolean
}

/** At phone width each row becomes a block, whose cells are labelled from `data-label`. */
export function Table<Row>({ label, rows, keyOf, columns, alarming }: Props<Row>) {
  return (
    <div class="scroller" role="group" aria-label={`Table of ${label.toLowerCase()}`} tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ name, kind }) => (
              <th scope="col" class={kind}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)} class={alarming?.(row) ? 'alarming' : undefined}>
              {columns.map(({ name, kind, cell }) => (
                <td class={kind} data-label={name}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

/** Links through a list that can only be paged forwards. */
export function Pager(props: { after?: string | null; next: string | null; to: (after?: string) => string }) {
  const { after, next, to } = props
  if (!after && !next) return null
  return (
    <div class="card-foot actions">
      {after && (
        <a class="button" href={to()}>
          First page
        </a>
      )}
      {next && (
        <a class="button" href={to(next)}>
          Next page
        </a>
      )}
    </div>
  )
}
