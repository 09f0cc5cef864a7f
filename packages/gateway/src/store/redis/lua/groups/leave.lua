-- Hands back all that a consumer holds, and forgets it.
--
-- request  consumer
-- Returns  { count }

if not exists then return 'missing' end

local leases = leases_of(request.consumer, 0, holdings()[request.consumer] or 0)
for _, lease in ipairs(leases) do hand_back(lease) end
forget_consumer(request.consumer)
if state.drain and state.drain.consumer == request.consumer then state.drain = nil end
save()
wake()
return finish({ count = #leases })
