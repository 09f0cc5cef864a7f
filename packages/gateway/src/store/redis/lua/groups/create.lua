-- Makes a group, unless it exists.
--
-- request  policy, start { epoch, id, count, tag }, maxGroups
-- Returns  { created, position }, or { refused }

if exists then
  -- The index may have been evicted.
  redis.call('ZADD', group_index, 0, request.bell)
  return finish({ created = false, position = position() })
end

head = open_head()
local others = 0
for _ in pairs(head.groups or {}) do others = others + 1 end
if others >= request.maxGroups then return finish({ refused = true }) end

-- History may have been trimmed or wiped since the start was chosen.
local start = request.start.epoch == head.epoch and request.start or { id = '0-0', count = 0 }
local first = redis.call('XRANGE', stream, '(' .. start.id, '+', 'COUNT', 1)[1]
local id, count, tag = head.id, head.count, head.tag
if first then
  id, tag = string.match(first[2][2], '^1 %a %w+ %d+ %d+ %w+ (%S+) (%w+)')
  count = measure(first[2][2]) - 1
end

if not policy then state = { policy = request.policy, processed = 0, errors = 0, deadBytes = 0, deadDropped = 0 } end
state.epoch, state.id, state.count, state.tag, state.sweepAt = head.epoch, id, count, tag, 0
redis.call('UNLINK', consumers_key, retries, notes)
if others == 0 then redis.call('UNLINK', doomed) end
for key, from in pairs({ [stream] = id, [redriven] = '0' }) do
  if redis.call('EXISTS', key) == 1 then redis.call('XGROUP', 'DESTROY', key, group) end
  redis.call('XGROUP', 'CREATE', key, group, from, 'MKSTREAM')
end
redis.call('PERSIST', stream)
redis.call('PERSIST', links)
redis.call('ZADD', group_index, 0, request.bell)
save()

-- Deleted messages just after the start are stepped over, and are no gap.
local deleted = redis.call('ZCOUNT', links, '(' .. int(start.count), int(count))
local unbroken = start == request.start and deleted > 0 and start.count + deleted == count
return finish({ created = true, position = position(), unbroken = unbroken })
