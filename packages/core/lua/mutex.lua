-- The plain lock: a hash of owner id -> re-entry count, with a TTL.

-- Returns nothing if the lock is now the owner's, else the time left and who has it.
local function take(lock, owner, ttl)
  local left = call('pttl', lock)
  if left ~= -2 then
    local holder = holderOf(lock)
    if holder ~= owner then return left, holder end
    ttl = math.max(left, ttl)
  else
    call('hset', lock, owner, '1')
  end
  call('pexpire', lock, ttl)
end

-- Ends the owner's hold now, or after `keep` ms. Returns 1 if it had one, else 0.
local function drop(lock, owner, keep)
  if not keep or keep == 0 then return call('hdel', lock, owner) end
  local held = call('hexists', lock, owner)
  if held == 1 then call('pexpire', lock, keep) end
  return held
end

-- keys: lock. Answers 1, or busy.
function ops.acquire(keys, owner, ttl)
  local left = take(keys[1], owner, ttl)
  return left and busy(left) or 1
end

-- keys: lock. Answers 0 if the owner did not hold it, else 1 + the number of listeners.
-- A hand-over's channel is ''. The usual one is left out, so that a batch's releases are all alike.
-- Without a hold it still announces a free lock, in case a hand-over fell through.
function ops.release(keys, owner, channel, keep)
  local held = drop(keys[1], owner, keep)
  if channel == '' or (held == 0 and call('exists', keys[1]) == 1) then return held end
  return held * (1 + publish(channel or 'redisson_lock__channel:{' .. keys[1] .. '}', '0'))
end
