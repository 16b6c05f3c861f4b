-- A read-write lock is a hash of `mode` and one field per holder: owner id for a reader, owner id .. ':write'
-- for the writer. Each field's lease is the TTL of its marker key, whose name starts with `base`.

local function isWriter(field)
  return string.sub(field, -6) == ':write'
end

-- Time left on one field's lease; negative once it has lapsed. Redisson's holds last as long as the hash:
-- its writers have no marker, and 3.52 lets the markers of live readers lapse.
local function leaseOf(lock, base, field)
  return call('pttl', string.sub(field, 1, 3) == 'kh:' and base .. ':' .. field .. ':rwlock_timeout:1' or lock)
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
