-- Shared by the scripts that append and read: walking a channel, and trimming it.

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

-- The oldest entry that a group has yet to acknowledge, which trimming must not pass, with the count and bytes
-- before it. If the groups have nothing left, it is the next entry, and has no ID yet. Nil without groups.
local function floor_of(head)
  if not head.groups then return nil end
  local floor
  for name, group in pairs(head.groups) do
    local from = group.pending > 0 and redis.call('XPENDING', stream, name, '-', '+', 1)[1][1] or '(' .. group.last_id
    local entry = redis.call('XRANGE', stream, from, '+', 'COUNT', 1)[1]
    local own = { group = string.sub(name, 3), count = head.count, bytes = head.bytes }
    if entry then
      local count, bytes = measure(entry[2][2])
      own.id, own.count, own.bytes = entry[1], count - 1, bytes - #entry[2][4]
    end
    if not floor or own.count < floor.count then floor = own end
  end
  return floor
end

local function trim_by_age(now, floor)
  if now <= tonumber(max_age) then return end
  local keep = int(now - max_age) .. '-0'
  redis.call('XTRIM', stream, 'MINID', floor and floor.id and is_before(floor.id, keep) and floor.id or keep)
end

-- `trimmed_bytes` is a lower bound on what has left the stream, so most appends need not look at its start.
local function trim_by_bytes(head, floor)
  if head.bytes - head.trimmed_bytes <= tonumber(max_bytes) then return end
  local from, step, keep = '-', 2, nil
  while not keep do
    walk(head, 'XRANGE', from, step, function(id, header, data)
      local _, bytes = measure(header)
      from, head.trimmed_bytes = '(' .. id, bytes - #data
      local fits = bytes == head.bytes or head.bytes - head.trimmed_bytes <= tonumber(max_bytes)
      if fits or (floor and id == floor.id) then keep = id end
      return keep
    end)
    step = step * 2
  end
  redis.call('XTRIM', stream, 'MINID', keep)
end

local function trim(head, now, floor)
  -- One more, in case it is the end.
  local keep = math.max(max_messages + 1, floor and head.count - floor.count or 0)
  if head.count > keep then redis.call('XTRIM', stream, 'MAXLEN', '~', int(keep)) end
  trim_by_age(now, floor)
  trim_by_bytes(head, floor)
end
