import { listChannels } from '../data/catalog.js'
import { token } from '../data/session.js'
import { useResource } from '../data/use-resource.js'
import { count } from '../format.js'
import { GrantHint, Loaded } from '../parts/feedback.js'
import { Empty, Page } from '../parts/layout.js'
import { SearchBox } from '../parts/search.js'
import { Pager, Table } from '../parts/table.js'
import { channelPath, link } from '../routes.js'

export function Channels({ search, after }: { search: string; after?: string | null }) {
  // A search may walk every channel, so it is not repeated.
  const list = useResource(
    `${after} ${search}`,
    (signal) => listChannels(search, after, signal),
    search ? undefined : 3000,
  )
  const empty = (
    <Empty
      title={
        after
          ? 'No more channels'
          : search
            ? 'No channel matches'
            : token()
              ? 'No channels that you may inspect'
              : 'No channels yet'
      }
    >
      {search ? (
        <>
          Try fewer letters, or <a href={link(channelPath(search))}>open “{search}”</a> to publish to it.
        </>
      ) : (
        'A channel appears with its first message. Search for a new name to open it and publish one.'
      )}
      <GrantHint />
    </Empty>
  )
  return (
    <Page title="Channels" aside={<SearchBox label="Search channels" path="/channels" search={search} />}>
      <div class="card">
        <Loaded from={list}>
          {({ channels, next }) => (
            <>
              {channels.length === 0 ? (
                empty
              ) : (
                <Table
                  label="Channels"
                  rows={channels}
                  keyOf={({ name }) => name}
                  columns={[
                    {
                      name: 'Channel',
                      kind: 'wide',
                      cell: ({ name }) => <a href={link(channelPath(name))}>{name}</a>,
                    },
                    { name: 'Messages', kind: 'number', cell: ({ length }) => count(length) },
                  ]}
                />
              )}
              <Pager after={after} next={next} to={(after) => link('/channels', { search, after })} />
            </>
          )}
        </Loaded>
      </div>
    </Page>
  )
}
