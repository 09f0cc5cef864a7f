-- Deletes a group. For a day a marker stays, by which its workers tell a deletion from a rollback.

redis.call('ZREM', group_index, request.bell)
if not exists then return 'missing' end

redis.call('XGROUP', 'DESTROY', stream, group)
redis.call('UNLINK', consumers_key, retries, notes, dead, redriven)
redis.call('SET', state_key, cjson.encode({ epoch = head.epoch }), 'EX', 86400)
repeat
  local before = redis.call('ZCARD', doomed)
  delete_doomed()
until redis.call('ZCARD', doomed) == before
keep_alive(find_head())
wake()
return finish({})
