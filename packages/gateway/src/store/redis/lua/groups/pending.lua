-- Lists pending messages: the channel's, and then the redriven.
--
-- request  after (a ref, or none), limit
-- Returns  { next } with PendingFacts

if not exists then return 'missing' end

local function facts_of(ref, row)
  local note = read_note(ref)
  local facts = { deliveries = row[4], error = note.error or cjson.null, retryAt = cjson.null }
  facts.deliveredAt = note.attempt and note.deliveredAt or now - row[3]
  if row[2] == PARKED then
    facts.state, facts.consumer = 'waiting', note.consumer
    facts.retryAt = math.max(tonumber(redis.call('ZSCORE', retries, ref) or now), facts.deliveredAt)
  else
    facts.state, facts.consumer = row[3] >= policy.ackTimeoutMs and 'overdue' or 'running', string.sub(row[2], 3)
  end
  return cjson.encode(facts)
end

local after, left = request.after or 'c0-0', request.limit
for _, letter in ipairs(string.sub(after, 1, 1) == 'c' and { 'c', 'r' } or { 'r' }) do
  local from = string.sub(after, 1, 1) == letter and '(' .. string.sub(after, 2) or '-'
  for _, row in ipairs(redis.call('XPENDING', sources[letter], group, from, '+', left + 1)) do
    if left == 0 or reply_bytes >= MAX_REPLY_BYTES then return finish({ next = after }) end
    after, left = letter .. row[1], left - 1
    local entry = redis.call('XRANGE', sources[letter], row[1], row[1])[1]
    if entry then add_to_reply(facts_of(after, row), entry) end
  end
end
return finish({})
