-- Appends one sender's entries to one channel, and rings the feed.
--
-- KEYS[3]    the partition's feed
-- KEYS[4..5] the partition's idempotency records: the current hash, and the one before it
-- ARGV[3..7] channel, tag, sender or "", the append's key, the idempotency window in ms
-- ARGV[8]    one letter for each entry: j (JSON), b (bytes) or e (end)
-- ARGV[9..]  each entry's payload; then, if any entry has a key, each entry's key or ""
--
-- Returns "ended", "backlog GROUP", or the receipt: "size epoch previousId previousCount previousTag firstId tag", and
-- ";index epoch id count tag" for each duplicate.

local feed, records, older_records = KEYS[3], KEYS[4], KEYS[5]
local channel, tag, sender, append_key, window, kinds = ARGV[3], ARGV[4], ARGV[5], ARGV[6], tonumber(ARGV[7]), ARGV[8]
local size = #kinds

-- A hash lives for two windows and is written during the first, so every record lasts one at least.
local records_ttl = redis.call('PTTL', records)
if records_ttl >= 0 and records_ttl < window then redis.call('RENAME', records, older_records) end

local function recall(key)
  return redis.call('HGET', records, key) or redis.call('HGET', older_records, key)
end

-- Also called for a repeat: that write is what a WAIT after this script waits for.
local function finish(receipt)
  redis.call('HSET', records, append_key, receipt)
  if records_ttl < window then redis.call('PEXPIRE', records, int(2 * window)) end
  return receipt
end

local repeated = recall(append_key)
if repeated then return finish(repeated) end

local head = open_head()
local function head_position()
  return string.format('%s %s %d %s', head.epoch, head.id, head.count, head.tag)
end

local previous = head_position()
local ended = head.ended_after ~= '-'
local suffix = sender == '' and '' or ' ' .. sender
local duplicates = {}
local first_id, ms
local next_id = '*'

local floor = floor_of(head)
local overflows = false
if floor and kinds ~= 'e' then
  local bytes = head.bytes - floor.bytes
  for index = 1, size do bytes = bytes + #ARGV[8 + index] end
  overflows = head.count - floor.count + size > tonumber(max_backlog) or bytes > tonumber(max_backlog_bytes)
end

for index = 1, size do
  local kind, payload, key = string.sub(kinds, index, index), ARGV[8 + index], ARGV[8 + size + index]
  if key == '' then key = nil end
  local known = key and recall(key) or (ended and kind == 'e' and previous)
  if known then
    duplicates[#duplicates + 1] = ';' .. (index - 1) .. ' ' .. known
  elseif ended then
    return 'ended'
  elseif overflows then
    return 'backlog ' .. floor.group
  else
    head.count, head.bytes = head.count + 1, head.bytes + #payload
    if #payload > head.largest then head.largest = #payload end
    if kind == 'e' then head.ended_after = head.id .. '/' .. head.tag end
    local header = string.format('1 %s %s %d %d %s %s %s', kind, head.epoch, head.count, head.bytes, tag, head.id, head.tag)
    head.id, head.tag = redis.call('XADD', stream, next_id, 'h', header .. suffix, 'd', payload), tag
    if not first_id then
      -- The rest share the first one's millisecond, so that the receipt need not list their IDs.
      first_id, ms = head.id, string.match(head.id, '%d+')
      next_id = ms .. '-*'
    end
    if key then redis.call('HSET', records, key, head_position()) end
  end
end

if first_id then
  if floor then floor.id = floor.id or first_id end
  trim(head, tonumber(ms), floor)
  save_head(head)
  keep_alive(head)
  ring(feed, channel, tag)
end
return finish(size .. ' ' .. previous .. ' ' .. (first_id or '0-0') .. ' ' .. tag .. table.concat(duplicates))
