-- Shared by the scripts that end leases: what can become of a delivery.

-- The note of a delivery that is held. Extending or parking it overwrites Redis's own time of delivery.
local function note_of(lease)
  local note = read_note(lease.ref)
  if note.attempt ~= lease.attempt then
    note.attempt, note.consumer, note.deliveredAt = lease.attempt, lease.consumer, now - lease.idle
  end
  return note
end

local function acknowledge(...)
  local ids = {}
  for _, ref in ipairs({ ... }) do
    local key, id = locate(ref)
    if key == stream then
      ids[#ids + 1] = id
    else
      redis.call('XACK', key, group, id)
      redis.call('XDEL', key, id)
    end
  end
  if #ids > 0 then redis.call('XACK', stream, group, unpack(ids)) end
  redis.call('HDEL', notes, ...)
end

local function park(ref, note, due)
  local key, id = locate(ref)
  redis.call('XCLAIM', key, group, PARKED, 0, id, 'RETRYCOUNT', note.attempt, 'JUSTID')
  redis.call('ZADD', retries, int(due), ref)
  write_note(ref, note)
end

local function hand_back(lease)
  local note = note_of(lease)
  note.attempt = lease.attempt - 1
  park(lease.ref, note, HANDED_BACK)
end

local function bury(lease, error)
  local key, id = locate(lease.ref)
  local entry = redis.call('XRANGE', key, id, id)[1]
  if not entry then return end
  local header, data = entry[2][2], entry[2][4]
  local facts = cjson.encode({ attempts = lease.attempt, error = error, consumer = lease.consumer, failedAt = now })
  redis.call('XADD', dead, '*', 'h', header, 'd', data, 'i', entry[2][6] or id, 'f', facts)
  state.deadBytes = state.deadBytes + #data
  for length = redis.call('XLEN', dead), 2, -1 do
    if length <= request.maxDeadLetters and state.deadBytes <= request.maxDeadLetterBytes then break end
    local oldest = redis.call('XRANGE', dead, '-', '+', 'COUNT', 1)[1]
    redis.call('XDEL', dead, oldest[1])
    state.deadBytes, state.deadDropped = state.deadBytes - #oldest[2][4], state.deadDropped + 1
  end
  if policy.onExhausted == 'delete' and key == stream then redis.call('ZADD', doomed, (measure(header)), id) end
end

-- `expired` is set when the consumer went silent, rather than reporting an error.
local function fail(lease, error, retryable, expired)
  local consumer = find_consumer(lease.consumer) or { errors = 0, failed = 0 }
  state.errors, consumer.errors = state.errors + 1, consumer.errors + 1
  -- Any of the messages that a worker held may have been what killed it.
  local proven = not expired or consumer.single
  if not retryable or (lease.attempt >= policy.maxAttempts and proven) then
    if policy.onExhausted ~= 'drop' then bury(lease, error) end
    return acknowledge(lease.ref)
  end
  local note = note_of(lease)
  note.error, note.failed = error, true
  note.suspect = expired and lease.attempt + 1 >= math.min(3, policy.maxAttempts) or nil
  consumer.failed = consumer.failed + 1
  park(lease.ref, note, expired and now or now + policy.backoffMs[math.min(lease.attempt, #policy.backoffMs)])
end

-- Deletes the doomed messages that every group is past, and leaves their links for readers to step over.
local function delete_doomed()
  local ids = redis.call('ZRANGE', doomed, 0, 99)
  if #ids == 0 then return end
  local groups, deleted = find_head().groups or {}, false
  for _, id in ipairs(ids) do
    local needed = false
    for name, other in pairs(groups) do
      needed = needed or is_before(other.last_id, id) or #redis.call('XPENDING', stream, name, id, id, 1) > 0
    end
    if not needed then
      local entry = redis.call('XRANGE', stream, id, id)[1]
      if entry then
        redis.call('ZADD', links, (measure(entry[2][2])), id .. ' ' .. entry[2][2])
        redis.call('XDEL', stream, id)
        deleted = true
      end
      redis.call('ZREM', doomed, id)
    end
  end
  if not deleted then return end
  redis.call('ZREMRANGEBYRANK', links, 0, -100001)
  ring(feed, request.channel, 'deleted')
end
