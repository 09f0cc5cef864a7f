-- Counts a group's messages, and lists its consumers.
--
-- request  consumers: how many to list at most
-- Returns  a GroupInfo, whose consumers are an object by name

if not exists then
  -- A group that was lost with its channel is still in the index.
  redis.call('ZREM', group_index, request.bell)
  return 'missing'
end

local held, leased, parked = holdings()
local listed = {}
local sample = redis.call('HRANDFIELD', consumers_key, request.consumers, 'WITHVALUES')
for i = 1, #sample, 2 do
  local name, consumer = sample[i], cjson.decode(sample[i + 1])
  local overdue = held[name] and #leases_of(name, policy.ackTimeoutMs, held[name]) or 0
  listed[name] = { pending = held[name] or 0, overdue = overdue, failed = consumer.failed,
    processed = consumer.processed, errors = consumer.errors, seenAt = consumer.seenAt }
end

-- Redis's own lag turns null after a deletion.
local lag = head.count - state.count - redis.call('ZCOUNT', links, '(' .. int(state.count), '+inf')
if head.ended_after ~= '-' then lag = lag - 1 end
local waiting_redriven = redis.call('XLEN', redriven) - redis.call('XPENDING', redriven, group)[1]

return finish({
  name = request.name, policy = policy, consumers = listed,
  lag = math.max(0, lag) + waiting_redriven, pending = leased + parked,
  processed = state.processed, errors = state.errors, dead = redis.call('XLEN', dead), deadDropped = state.deadDropped,
})
