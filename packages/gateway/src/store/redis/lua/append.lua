-- Applies several appends, each of one sender's entries to one channel, and rings the feed for each.
--
-- Every append has these keys and arguments:
--
-- KEYS[1..2]  those of use_channel
-- KEYS[3]     the partition's feed
-- KEYS[4..5]  the partition's idempotency records: the current hash, and the one before it
-- ARGV[1..2]  those of use_channel
-- ARGV[3..7]  channel, tag, sender or "", the append's key, the idempotency window in ms
-- ARGV[8]     one letter for each entry: j (JSON), b (bytes) or e (end), in upper case if the entry has a key
-- ARGV[9..]   each entry's payload, and then the keys
--
-- Returns a line for each: "ended", "backlog GROUP", "error MESSAGE", or the receipt, which is
-- "size epoch previousId previousCount previousTag firstId tag", and ";index epoch id count tag" for each duplicate.

local KEYED = { J = 'j', B = 'b', E = 'e' }
local call, format, sub = redis.call, string.format, string.sub
local feed, records, older_records

local function recall(key)
  return call('HGET', records, key) or call('HGET', older_records, key)
end

local function position_of(head)
  return head.epoch .. ' ' .. head.id .. ' ' .. int(head.count) .. ' ' .. head.tag
end

-- Whether the `size` payloads after ARGV[base] would take a group past its backlog limits.
local function overflows(head, floor, base, size)
  local bytes = head.bytes - floor.bytes
  for index = 1, size do bytes = bytes + #ARGV[base + index] end
  return head.count - floor.count + size > tonumber(max_backlog) or bytes > tonumber(max_backlog_bytes)
end

-- Returns the receipt; or else nil, and the refusal.
local function add_entries(channel, tag, sender, kinds, base)
  local size, head = #kinds, open_head()
  local previous, ended, floor = position_of(head), head.ended_after ~= '-', floor_of(head)
  local full = floor and string.lower(kinds) ~= 'e' and overflows(head, floor, base, size)
  local suffix = sender == '' and '' or ' ' .. sender
  local duplicates, last_key = {}, base + size
  local next_id, first_id, ms = '*'

  for index = 1, size do
    local kind, payload, key = sub(kinds, index, index), ARGV[base + index], nil
    if KEYED[kind] then kind, key, last_key = KEYED[kind], ARGV[last_key + 1], last_key + 1 end
    local known = key and recall(key) or (ended and kind == 'e' and previous)
    if known then
      duplicates[#duplicates + 1] = ';' .. (index - 1) .. ' ' .. known
    elseif ended then
      return nil, 'ended'
    elseif full then
      return nil, 'backlog ' .. floor.group
    else
      head.count, head.bytes = head.count + 1, head.bytes + #payload
      if #payload > head.largest then head.largest = #payload end
      if kind == 'e' then head.ended_after = head.id .. '/' .. head.tag end
      local header = '1 ' .. kind .. ' ' .. head.epoch .. format(' %d %d ', head.count, head.bytes)
        .. tag .. ' ' .. head.id .. ' ' .. head.tag .. suffix
      head.id, head.tag = call('XADD', stream, next_id, 'h', header, 'd', payload), tag
      if not first_id then
        -- The rest share the first one's millisecond, so that the receipt need not list their IDs.
        first_id, ms = head.id, string.match(head.id, '%d+')
        next_id = ms .. '-*'
      end
      if key then call('HSET', records, key, position_of(head)) end
    end
  end

  if first_id then
    if floor then floor.id = floor.id or first_id end
    trim(head, tonumber(ms), floor)
    save_head(head)
    keep_alive(head)
    ring(feed, channel, tag)
  end
  return int(size) .. ' ' .. previous .. ' ' .. (first_id or '0-0') .. ' ' .. tag .. table.concat(duplicates)
end

local function append(key, arg)
  use_channel(key, arg)
  feed, records, older_records = unpack(KEYS, key + 3, key + 5)
  local channel, tag, sender, append_key, window, kinds = unpack(ARGV, arg + 3, arg + 8)

  -- A hash lives for two windows and is written during the first, so every record lasts one at least.
  local ttl = call('PTTL', records)
  local fresh = ttl < tonumber(window)
  if fresh and ttl >= 0 then call('RENAME', records, older_records) end

  local receipt, refusal = recall(append_key)
  if not receipt then receipt, refusal = add_entries(channel, tag, sender, kinds, arg + 8) end
  if refusal then return refusal end
  -- Also written for a repeat: that write is what a WAIT after this script waits for.
  call('HSET', records, append_key, receipt)
  if fresh then call('PEXPIRE', records, int(2 * window)) end
  return receipt
end

local lines, arg = {}, 0
for key = 0, #KEYS - 1, 5 do
  -- One channel's fault must not hide what became of the others.
  local ok, line = pcall(append, key, arg)
  lines[#lines + 1] = ok and line or 'error ' .. (line.err or line)
  local kinds = ARGV[arg + 8]
  arg = arg + 8 + #kinds + select(2, string.gsub(kinds, '%u', ''))
end
return lines
