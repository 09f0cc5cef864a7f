-- Changes a group's policy.
--
-- request  changes

if not exists then return 'missing' end

-- Workers extend their leases at least once a second, and so learn a shorter timeout before it is applied.
local timeout = request.changes.ackTimeoutMs
if timeout and timeout ~= policy.ackTimeoutMs then state.sweepAt = now + 1500 end
for name, value in pairs(request.changes) do policy[name] = value end
save()
wake()
return finish({})
