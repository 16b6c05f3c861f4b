-- The fair lock: the hash of mutex.lua, a list of waiting owners, and a sorted set of when their places lapse.
-- keys, in both operations: lock, queue, places. Each waiter listens on `channels` .. its owner id.

-- Drops lapsed places from the front. Returns the first waiter left, its time left, and whether any were dropped.
-- It runs only while the lock is free, so nobody loses a place behind a long hold.
local function firstInLine(keys, caller)
  local dropped = false
  while true do
    local first = call('lindex', keys[2], '0')
    if not first or first == caller then return first end
    local left = (call('zscore', keys[3], first) or 0) - now()
    if left > 0 then return first, left, dropped end
    call('lpop', keys[2])
    call('zrem', keys[3], first)
    dropped = true
  end
end

local function leaveQueue(keys, owner)
  if call('zrem', keys[3], owner) == 1 then
    call('lrem', keys[2], '1', owner)
    expireWithLast(keys[3], keys[2])
  end
end

-- Answers 1, or busy. A caller that `waits` takes a place, or refreshes the one it has.
function ops.acquireFair(keys, owner, ttl, waits, channels)
  local first, left, dropped
  if call('exists', keys[1]) == 0 then first, left, dropped = firstInLine(keys, owner) end
  if dropped then publish(channels .. first, '0') end
  left = left or take(keys[1], owner, ttl)
  if not left then
    leaveQueue(keys, owner)
    return 1
  end
  if waits then
    if call('zadd', keys[3], now() + PLACE_MS, owner) == 1 then call('rpush', keys[2], owner) end
    expireWithLast(keys[3], keys[2])
  end
  return busy(untilHeartbeat(left))
end

-- Gives up the owner's hold or place, and wakes the successor alone. Answers 1 if it held the lock, else 0.
function ops.releaseFair(keys, owner, keep, channels)
  local held = drop(keys[1], owner, keep)
  if held == 0 then leaveQueue(keys, owner) end
  if held == 1 or call('exists', keys[1]) == 0 then
    local first = firstInLine(keys)
    if first then publish(channels .. first, '0') end
  end
  return held
end
