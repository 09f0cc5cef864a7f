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

-- For all consumers together: the leases that Redis may step over, and those that it may hand to this script.
local steps_left, rows_left = 20000, 500

local function count_overdue(name, record)
  -- Giving or extending a lease counts as being seen.
  if now - string.match(record, '"seenAt":(%d+)') >= policy.ackTimeoutMs then return held[name] end
  local limit, count = math.max(1, math.min(request.maxOverdue, rows_left)), 0
  -- IDLE steps over every lease that is in time. Where that is too many, the oldest must stand for the rest.
  local idle = held[name] <= steps_left and policy.ackTimeoutMs or 0
  if idle > 0 then steps_left = steps_left - held[name] end
  for _, lease in ipairs(leases_of(name, idle, limit)) do
    rows_left = rows_left - 1
    if lease.idle >= policy.ackTimeoutMs then count = count + 1 end
  end
  return count
end

local records, holding, overdue = {}, {}, {}
local sample = redis.call('HRANDFIELD', consumers_key, request.consumers, 'WITHVALUES')
for i = 1, #sample, 2 do
  local name, record = sample[i], sample[i + 1]
  records[name], holding[name], overdue[name] = record, held[name], held[name] and count_overdue(name, record)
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
