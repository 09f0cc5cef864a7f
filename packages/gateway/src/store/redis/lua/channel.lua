-- Shared by every script: a channel's head and its retention. docs/storage.md describes the format.
--
-- KEYS[1]  the channel's stream
-- ARGV[1]  an epoch, in case the channel has to be made
-- ARGV[2]  "maxMessages maxAgeMs maxBytes idleMs emptyMs"

local stream = KEYS[1]
local max_messages, max_age, max_bytes, idle_ms, empty_ms = string.match(ARGV[2], '(%d+) (%d+) (%d+) (%d+) (%d+)')

-- Plain concatenation would print large numbers with an exponent.
local function int(number)
  return string.format('%d', number)
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function head_name(head)
  return string.format('head 1 %s %s %d %s %s %d %d %d',
    head.epoch, head.id, head.count, head.tag, head.ended_after, head.bytes, head.trimmed_bytes, head.largest)
end

-- The head is the name of a consumer group, because that lives and dies with the stream yet outlives its entries.
local function open_head()
  local ttl = redis.call('PTTL', stream)
  if ttl == -2 then
    local head = { epoch = ARGV[1], id = '0-0', count = 0, tag = '00000000', ended_after = '-',
      bytes = 0, trimmed_bytes = 0, largest = 0, ttl = 0 }
    head.name = head_name(head)
    redis.call('XGROUP', 'CREATE', stream, head.name, '0', 'MKSTREAM')
    redis.call('PEXPIRE', stream, empty_ms)
    return head
  end
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local epoch, id, count, tag, ended_after, bytes, trimmed_bytes, largest =
      string.match(group[2], '^head 1 (%w+) (%S+) (%d+) (%w+) (%S+) (%d+) (%d+) (%d+)')
    if epoch then
      return { name = group[2], epoch = epoch, id = id, count = tonumber(count), tag = tag, ended_after = ended_after,
        bytes = tonumber(bytes), trimmed_bytes = tonumber(trimmed_bytes), largest = tonumber(largest), ttl = ttl }
    end
  end
  error({ err = 'FOREIGNKEY the stream has no head of format 1' })
end

local function save_head(head)
  local name = head_name(head)
  if name == head.name then return end
  redis.call('XGROUP', 'CREATE', stream, name, '0')
  redis.call('XGROUP', 'DESTROY', stream, head.name)
  head.name = name
end

-- Renewed only once a hundredth has passed, so that most uses write nothing.
local function keep_alive(head)
  local lifetime = head.count > 0 and math.max(idle_ms, max_age) or tonumber(empty_ms)
  if head.ttl < lifetime * 0.99 or head.ttl > lifetime then redis.call('PEXPIRE', stream, int(lifetime)) end
end

-- Calls `visit` with up to `limit` entries from the bound `from`, until it returns true.
-- Entries are fetched in chunks that cannot pass 4 MiB, or one entry.
local function walk(head, command, from, limit, visit)
  local to = command == 'XRANGE' and '+' or '-'
  local chunk = math.max(1, math.floor(4194304 / (head.largest + 200)))
  while limit > 0 do
    local wanted = math.min(chunk, limit)
    local entries = redis.call(command, stream, from, to, 'COUNT', wanted)
    for _, entry in ipairs(entries) do
      if visit(entry[1], entry[2][2], entry[2][4]) then return end
    end
    if #entries < wanted then return end
    from, limit = '(' .. entries[wanted][1], limit - wanted
  end
end

local function trim_by_age(now)
  if now > tonumber(max_age) then redis.call('XTRIM', stream, 'MINID', int(now - max_age)) end
end

-- `trimmed_bytes` is a lower bound on what has left the stream, so most appends need not look at its start.
local function trim_by_bytes(head)
  if head.bytes - head.trimmed_bytes <= tonumber(max_bytes) then return end
  local from, step, keep = '-', 2, nil
  while not keep do
    walk(head, 'XRANGE', from, step, function(id, header, data)
      local bytes = tonumber(string.match(header, '^1 %a %w+ %d+ (%d+)'))
      from, head.trimmed_bytes = '(' .. id, bytes - #data
      if bytes == head.bytes or head.bytes - head.trimmed_bytes <= tonumber(max_bytes) then keep = id end
      return keep
    end)
    step = step * 2
  end
  redis.call('XTRIM', stream, 'MINID', keep)
end

local function trim(head, now)
  -- One more, in case it is the end.
  redis.call('XTRIM', stream, 'MAXLEN', '~', int(max_messages + 1))
  trim_by_age(now)
  trim_by_bytes(head)
end
