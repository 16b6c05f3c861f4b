-- A read-write lock is a hash of `mode` and one field per holder: owner id for a reader, owner id .. ':write'
-- for the writer. Each field's lease is the TTL of its marker keys, whose names start with `base`.

local function isWriter(field)
  return string.sub(field, -6) == ':write'
end

local function markerOf(base, field, n)
  return base .. ':' .. field .. ':rwlock_timeout:' .. n
end

-- Time left on one field's lease; negative once it has lapsed. Redisson's writers have no marker.
local function leaseOf(lock, base, field, count)
  if isWriter(field) and string.sub(field, 1, 3) ~= 'kh:' then return call('pttl', lock) end
  if string.sub(field, 1, 3) == 'kh:' then count = 1 end
  local longest = -2
  for n = 1, count do longest = math.max(longest, call('pttl', markerOf(base, field, n))) end
  return longest
end

local checked = {}
-- 'read', 'write', or false when the lock is free. Anything else at the key is a conflict.
local function modeOf(lock)
  local mode = call('hget', lock, 'mode')
  if not checked[lock] then
    local sample = call('hscan', lock, '0')[2]
    local valid = mode == 'read' or mode == 'write' or #sample == 0
    for i = 1, #sample, 2 do
      valid = valid and (sample[i] == 'mode' and #sample > 2 or isHold(sample[i], sample[i + 1]))
    end
    if not valid then conflict('the key holds another kind of lock, or other data') end
    checked[lock] = true
  end
  return mode
end
