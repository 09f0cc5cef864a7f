-- Discards or redrives dead letters.
--
-- request  ids, or limit; redrive
-- Returns  { count }

if not exists then return 'missing' end

local count, bytes = 0, 0
for index = 1, request.limit or #request.ids do
  local id = request.ids and request.ids[index]
  if not id and bytes >= MAX_REPLY_BYTES then break end
  local entry = redis.call('XRANGE', dead, id or '-', id or '+', 'COUNT', 1)[1]
  if entry then
    if request.redrive then redis.call('XADD', redriven, '*', unpack(entry[2], 1, 6)) end
    redis.call('XDEL', dead, entry[1])
    count, bytes = count + 1, bytes + #entry[2][4]
  end
end
state.deadBytes = state.deadBytes - bytes
save()
if request.redrive and count > 0 then wake() end
return finish({ count = count })
