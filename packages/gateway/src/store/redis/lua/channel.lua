-- Shared by every script on a channel: its head. docs/storage.md describes the format.

local stream, links, new_epoch
local limits, max_messages, max_age, max_bytes, idle_ms, empty_ms, max_backlog, max_backlog_bytes

-- Chooses the channel that all other functions work on.
--
-- KEYS[key + 1..2] its stream, and the links of its deleted messages
-- ARGV[arg + 1]    an epoch, in case it has to be made
-- ARGV[arg + 2]    "maxMessages maxAgeMs maxBytes idleMs emptyMs maxBacklogMessages maxBacklogBytes"
local function use_channel(key, arg)
  stream, links, new_epoch = KEYS[key + 1], KEYS[key + 2], ARGV[arg + 1]
  if limits == ARGV[arg + 2] then return end
  limits = ARGV[arg + 2]
  max_messages, max_age, max_bytes, idle_ms, empty_ms, max_backlog, max_backlog_bytes =
    string.match(limits, '(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)')
end

use_channel(0, 0)

-- Plain concatenation would print large numbers with an exponent, and slowly. For text it is `format` that is slow.
local function int(number)
  return string.format('%d', number)
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function is_before(id, other)
  local ms, seq, other_ms, other_seq = string.match(id .. '-' .. other, '(%d+)-(%d+)-(%d+)-(%d+)')
  return ms - other_ms < 0 or (ms == other_ms and seq - other_seq < 0)
end

-- The count and the bytes so far in an entry's header.
local function measure(header)
  local count, bytes = string.match(header, '^1 %a %w+ (%d+) (%d+)')
  return tonumber(count), tonumber(bytes)
end

local function head_name(head)
  return 'head 1 ' .. head.epoch .. ' ' .. head.id .. ' ' .. int(head.count) .. ' ' .. head.tag .. ' ' .. head.ended_after
    .. string.format(' %d %d %d', head.bytes, head.trimmed_bytes, head.largest)
end

-- The head is the name of a consumer group, because that lives and dies with the stream yet outlives its entries.
-- `head.groups` has the real consumer groups, if there are any.
local function find_head()
  local ttl = redis.call('PTTL', stream)
  if ttl == -2 then return nil end
  local head, groups
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local name = group[2]
    local epoch, id, count, tag, ended_after, bytes, trimmed_bytes, largest =
      string.match(name, '^head 1 (%w+) (%S+) (%d+) (%w+) (%S+) (%d+) (%d+) (%d+)')
    if epoch then
      head = { name = name, epoch = epoch, id = id, count = tonumber(count), tag = tag, ended_after = ended_after,
        bytes = tonumber(bytes), trimmed_bytes = tonumber(trimmed_bytes), largest = tonumber(largest), ttl = ttl }
    elseif string.sub(name, 1, 2) == 'g:' then
      groups = groups or {}
      groups[name] = { pending = group[6], last_id = group[8] }
    end
  end
  if not head then error({ err = 'FOREIGNKEY the stream has no head of format 1' }) end
  head.groups = groups
  return head
end

local function open_head()
  local head = find_head()
  if head then return head end
  head = { epoch = new_epoch, id = '0-0', count = 0, tag = '00000000', ended_after = '-',
    bytes = 0, trimmed_bytes = 0, largest = 0, ttl = 0 }
  head.name = head_name(head)
  redis.call('XGROUP', 'CREATE', stream, head.name, '0', 'MKSTREAM')
  redis.call('PEXPIRE', stream, empty_ms)
  redis.call('UNLINK', links)
  return head
end

local function save_head(head)
  redis.call('XGROUP', 'CREATE', stream, head_name(head), '0')
  redis.call('XGROUP', 'DESTROY', stream, head.name)
end

-- Renewed only once a hundredth has passed, so that most uses write nothing.
local function keep_alive(head)
  local lifetime = head.count > 0 and math.max(idle_ms, max_age) or tonumber(empty_ms)
  if head.groups or (head.ttl >= lifetime * 0.99 and head.ttl <= lifetime) then return end
  redis.call('PEXPIRE', stream, int(lifetime))
  redis.call('PEXPIRE', links, int(lifetime))
end
