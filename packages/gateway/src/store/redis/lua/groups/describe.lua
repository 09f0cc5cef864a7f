-- Counts a group's messages, and lists its consumers.
--
-- request  consumers: how many to list at most; maxOverdue: where the count of one's overdue leases stops
-- Returns  a RawDescription (see description.ts). Consumers' records stay JSON, to be decoded outside Redis

if not exists then
  -- A group that was lost with its channel is still in the index.
  redis.call('ZREM', group_index, request.bell)
  return 'missing'
end

local held, leased, parked = holdings()

local sample = redis.call('HRANDFIELD', consumers_key, request.consumers, 'WITHVALUES')

-- For all consumers together: the leases that Redis may step over, and those that it may hand to this script.
local steps_left, rows_left = 20000, 300
local used_sources = redis.call('XLEN', redriven) > 0 and { stream, redriven } or { stream }

-- Overdue leases by their owner, from one look at the whole group. Nothing if there is too much for that.
local function count_at_once()
  if #sample == 0 or leased + parked > steps_left then return nil end
  local counts = {}
  for _, key in ipairs(used_sources) do
    local rows = redis.call('XPENDING', key, group, 'IDLE', int(policy.ackTimeoutMs), '-', '+', request.maxOverdue)
    if #rows == request.maxOverdue then return nil end
    for _, row in ipairs(rows) do counts[row[2]] = (counts[row[2]] or 0) + 1 end
  end
  return counts
end

local function count_for(name, record)
  -- Giving or extending a lease counts as being seen.
  if now - string.match(record, '"seenAt":(%d+)') >= policy.ackTimeoutMs then return held[name] end
  local limit, count = math.max(1, math.min(request.maxOverdue, rows_left)), 0
  -- IDLE steps over every lease that is in time. Where that is too many, the oldest must stand for the rest.
  local filters = held[name] <= steps_left
  if filters then steps_left = steps_left - held[name] end
  local idle = filters and int(policy.ackTimeoutMs) or '0'
  for _, key in ipairs(used_sources) do
    for _, row in ipairs(redis.call('XPENDING', key, group, 'IDLE', idle, '-', '+', int(limit - count), 'c:' .. name)) do
      rows_left = rows_left - 1
      if row[3] >= policy.ackTimeoutMs then count = count + 1 end
    end
  end
  return count
end

local counted = count_at_once()
local records, holding, overdue = {}, {}, {}
for i = 1, #sample, 2 do
  local name, record = sample[i], sample[i + 1]
  records[name], holding[name] = record, held[name]
  if counted then
    overdue[name] = counted['c:' .. name]
  elseif held[name] then
    overdue[name] = count_for(name, record)
  end
end

-- Redis's own lag turns null after a deletion.
local lag = head.count - state.count - redis.call('ZCOUNT', links, '(' .. int(state.count), '+inf')
if head.ended_after ~= '-' then lag = lag - 1 end
local untaken = lag > 0 and #sample > 0 and redis.call('XRANGE', stream, '(' .. state.id, '+', 'COUNT', 1)[1]
local waiting_redriven = redis.call('XLEN', redriven) - redis.call('XPENDING', redriven, group)[1]

local oldest_pending_ms = 0
for letter, key in pairs(sources) do
  local row = redis.call('XPENDING', key, group, '-', '+', 1)[1]
  if row then oldest_pending_ms = math.max(oldest_pending_ms, now - delivered_at(read_note(letter .. row[1]), row)) end
end

return finish({
  name = request.name, policy = policy, records = records, held = holding, overdue = overdue,
  now = now, untakenSince = untaken and tonumber(string.match(untaken[1], '%d+')) or nil,
  lag = math.max(0, lag) + waiting_redriven, pending = leased + parked, oldestPendingMs = oldest_pending_ms,
  processed = state.processed, errors = state.errors, dead = redis.call('XLEN', dead), deadDropped = state.deadDropped,
})
