-- The plain and fenced locks: a hash of owner id -> re-entry count, with a TTL.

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
  if keep == 0 then return call('hdel', lock, owner) end
  local held = call('hexists', lock, owner)
  if held == 1 then call('pexpire', lock, keep) end
  return held
end

-- keys: lock. Answers 1, or busy.
function ops.acquire(keys, owner, ttl)
  local left = take(keys[1], owner, ttl)
  return left and busy(left) or 1
end

-- keys: lock. Answers 1, or { busy, holder } so that RedLock can tell a holder from a split vote.
-- A vote is never sent twice, so the owner finds itself here only if this server has already voted.
function ops.vote(keys, owner, ttl)
  if call('hexists', keys[1], owner) == 1 then return { busy(0), owner } end
  local left, holder = take(keys[1], owner, ttl)
  return left and { busy(left), holder } or 1
end

-- keys: lock, token counter. Answers the token, or busy. The clock keeps tokens rising when the counter is lost.
function ops.acquireFenced(keys, owner, ttl, counterTtl)
  local previous = tonumber(call('get', keys[2]) or 0) or conflict('its token counter holds other data')
  local left = take(keys[1], owner, ttl)
  if left then return busy(left) end
  local time = call('time')
  local token = math.max(previous + 1, time[1] * 1000000 + time[2])
  call('set', keys[2], string.format('%.0f', token))
  if counterTtl > 0 then call('pexpire', keys[2], counterTtl) end
  return token
end

-- keys: lock. Sets the count (0 leaves it) and the lease. Answers the expiry, or 0 if the owner has lost the lock.
function ops.update(keys, owner, ttl, stamp, count)
  if call('hexists', keys[1], owner) == 0 then return 0 end
  if count > 0 then call('hset', keys[1], owner, count) end
  return retime(keys[1], ttl, stamp)
end

-- keys: lock. Answers 0 if the owner did not hold it, else 1 + the number of listeners.
-- A hand-over gives no channel. Without a hold it still announces a free lock, in case a hand-over fell through.
function ops.release(keys, owner, keep, channel)
  local held = drop(keys[1], owner, keep)
  if not channel or (held == 0 and call('exists', keys[1]) == 1) then return held end
  return held * (1 + publish(channel, '0'))
end
