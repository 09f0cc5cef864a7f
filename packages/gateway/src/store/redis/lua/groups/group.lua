-- Shared by every group script: a group's state. docs/storage.md describes the format.
--
-- KEYS[3..4]  the partition's feed; the channel's messages that wait to be deleted
-- KEYS[5..10] the group's state, consumers, retries, notes, dead letters and redriven messages
-- KEYS[11]    the partition's index of groups
-- ARGV[3]     JSON: { name, channel, bell, tag, maxDeadLetters, maxDeadLetterBytes }, and each script's own fields
--
-- A script returns "missing", or else JSON, a line of facts for each message, and those messages packed.

local feed, doomed, group_index = KEYS[3], KEYS[4], KEYS[11]
local state_key, consumers_key, retries, notes, dead, redriven = unpack(KEYS, 5, 10)
local request = cjson.decode(ARGV[3])
local group = 'g:' .. request.name
local now = now_ms()

-- A ref is one of these letters, and then an entry's ID in that stream.
local sources = { c = stream, r = redriven }
-- Holds the messages that wait in `retries`. Real consumers' names start with "c:".
local PARKED = 'parked'
-- The score in `retries` of a message that was handed back untried. Others have the time when they are due.
local HANDED_BACK = -1
local MAX_REPLY_BYTES = 4194304

local function decode(json)
  return json and cjson.decode(json) or nil
end

local head = find_head()
local state = decode(redis.call('GET', state_key))
local exists = head and state and state.policy and state.epoch == head.epoch and head.groups and head.groups[group]
local policy = state and state.policy

local fact_lines, reply_bytes = {}, 0
local consumers = {}

local function locate(ref)
  return sources[string.sub(ref, 1, 1)], string.sub(ref, 2)
end

-- A copy among the dead or the redriven keeps the message's first ID in its third field.
local function add_to_reply(facts, entry)
  local fields = entry[2]
  fact_lines[#fact_lines + 1] = facts
  add_entry(fields[6] or entry[1], fields[2], fields[4])
  reply_bytes = reply_bytes + #fields[4]
end

local function finish(summary)
  return { cjson.encode(summary), table.concat(fact_lines, '\n'), packed_entries() }
end

local function position()
  return string.format('%s %s %d %s', state.epoch, state.id, state.count, state.tag)
end

local function find_consumer(name)
  consumers[name] = consumers[name] or decode(redis.call('HGET', consumers_key, name))
  return consumers[name]
end

local function forget_consumer(name)
  consumers[name] = nil
  redis.call('HDEL', consumers_key, name)
  for _, key in pairs(sources) do redis.call('XGROUP', 'DELCONSUMER', key, group, 'c:' .. name) end
end

local function save()
  for name, consumer in pairs(consumers) do redis.call('HSET', consumers_key, name, cjson.encode(consumer)) end
  redis.call('SET', state_key, cjson.encode(state))
end

local function wake()
  ring(feed, request.bell, request.tag)
end

-- How many messages each consumer holds, how many that is in all, and how many are parked.
local function holdings()
  local held, leased, parked = {}, 0, 0
  for _, key in pairs(sources) do
    for _, row in ipairs(redis.call('XPENDING', key, group)[4] or {}) do
      local name, count = string.sub(row[1], 3), tonumber(row[2])
      if row[1] == PARKED then
        parked = parked + count
      else
        held[name], leased = (held[name] or 0) + count, leased + count
      end
    end
  end
  return held, leased, parked
end

-- Up to `limit` of the leases of a consumer that have been silent for `idle` ms.
local function leases_of(name, idle, limit)
  local leases = {}
  for letter, key in pairs(sources) do
    for _, row in ipairs(redis.call('XPENDING', key, group, 'IDLE', int(idle), '-', '+', limit - #leases, 'c:' .. name)) do
      leases[#leases + 1] = { ref = letter .. row[1], consumer = name, idle = row[3], attempt = row[4] }
    end
  end
  return leases
end

local function read_note(ref)
  return decode(redis.call('HGET', notes, ref)) or {}
end

-- Takes a row of XPENDING. Extending or parking a message overwrites Redis's own time, so then the note has it.
local function delivered_at(note, row)
  return note.attempt and note.deliveredAt or now - row[3]
end

local function write_note(ref, note)
  redis.call('HSET', notes, ref, cjson.encode(note))
end
