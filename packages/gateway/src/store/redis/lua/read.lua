-- Reads a channel's head and some of its entries at one instant.
--
-- ARGV[3]    "after", "until" or "last"
-- ARGV[4]    how many entries at most; for "last", how far back from the head
-- ARGV[5..7] but for "last": the most bytes, and the epoch and ID to start from
--
-- Returns the head, the stream's length, and the ID, header and payload of each entry, in the order of reading.

local mode, limit = ARGV[3], tonumber(ARGV[4])

local head = open_head()
keep_alive(head)
-- Nothing else trims a channel that has gone quiet.
trim_by_age(now_ms())

local length = redis.call('XLEN', stream)
local reply = { head.name, length }
local bytes_left = tonumber(ARGV[5])

local function collect(id, header, data)
  local at = #reply
  reply[at + 1], reply[at + 2], reply[at + 3] = id, header, data
  bytes_left = bytes_left - #data
  return bytes_left <= 0
end

if mode == 'until' then
  walk(head, 'XREVRANGE', ARGV[7], limit, collect)
elseif mode == 'after' then
  if ARGV[6] ~= head.epoch then
    walk(head, 'XRANGE', '-', limit, collect)
  elseif ARGV[7] ~= head.id then
    walk(head, 'XRANGE', '(' .. ARGV[7], limit, collect)
  end
elseif limit > 0 then
  local back, from = head.ended_after == '-' and limit or limit + 1, '-'
  if back < length then walk(head, 'XREVRANGE', '+', back, function(id) from = id end) end
  bytes_left = 0
  walk(head, 'XRANGE', from, 1, collect)
end
return reply
