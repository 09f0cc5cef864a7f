-- Applies verdicts to the leases that are still held.
--
-- request  verdicts: { epoch, ref, attempt, consumer, action, error, retryable } each
-- Returns  { stale: indexes joined by commas, ackTimeoutMs }

if not exists then return 'missing' end

local stale, frees_work = {}, false

for index, verdict in ipairs(request.verdicts) do
  local key, id = locate(verdict.ref)
  local owner = 'c:' .. verdict.consumer
  local row = key and verdict.epoch == head.epoch and redis.call('XPENDING', key, group, id, id, 1)[1]
  if not row or row[2] ~= owner or row[4] ~= verdict.attempt then
    stale[#stale + 1] = index - 1
  else
    local consumer = find_consumer(verdict.consumer) or { processed = 0 }
    consumer.seenAt, verdict.idle = now, row[3]
    if verdict.action == 'ack' then
      acknowledge(verdict.ref)
      state.processed, consumer.processed = state.processed + 1, consumer.processed + 1
      frees_work = frees_work or policy.ordered or consumer.alone
    elseif verdict.action == 'extend' then
      write_note(verdict.ref, note_of(verdict))
      redis.call('XCLAIM', key, group, owner, 0, id, 'JUSTID')
    else
      if verdict.action == 'fail' then fail(verdict, verdict.error, verdict.retryable) else hand_back(verdict) end
      frees_work = true
    end
  end
end

save()
delete_doomed()
-- A suspect that is due waits for any consumer to hold nothing.
if frees_work or state.drain then wake() end
return finish({ stale = table.concat(stale, ','), ackTimeoutMs = policy.ackTimeoutMs })
