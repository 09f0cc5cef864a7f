import announce from './lua/announce.lua?raw'
import append from './lua/append.lua?raw'
import channel from './lua/channel.lua?raw'
import feed from './lua/feed.lua?raw'
import read from './lua/read.lua?raw'

/**
 * With a `#!lua` line, Redis refuses a script whole when it is out of memory, instead of stopping it half-way.
 * Those marked `allow-oom` still run then. None is read-only, so none runs on a replica.
 */
export const SCRIPTS = {
  tidewireAppend: { numberOfKeys: 4, lua: `#!lua\n${channel}\n${feed}\n${append}` },
  tidewireAnnounce: { numberOfKeys: 2, lua: `#!lua flags=allow-oom\n${feed}\n${announce}` },
  tidewireRead: { numberOfKeys: 1, lua: `#!lua flags=allow-oom\n${channel}\n${read}` },
}

type Argument = string | number | Buffer

/** The methods that ioredis adds for `SCRIPTS`. */
export interface Scripted {
  tidewireAnnounce(args: Argument[]): Promise<null>
  tidewireAppend(args: Argument[]): Promise<string>
  tidewireReadBuffer(args: Argument[]): Promise<[head: Buffer, length: number, ...entries: Buffer[]]>
}
