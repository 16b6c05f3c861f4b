-- The read-write lock. keys, unless stated: lock, the caller's marker, sorted set of waiting writers.

-- A release among more holders than this skips `settle`, so that its cost does not grow with their number.
local FEW_HOLDERS = 8

-- Drops lapsed holders, and fits mode and TTL to the rest. Returns the mode, and how long it can last.
local function settle(lock, base)
  local entries = call('hgetall', lock)
  local longest, writing = 0, nil
  for i = 1, #entries, 2 do
    local field = entries[i]
    if field ~= 'mode' then
      local left = leaseOf(lock, base, field)
      if left <= 0 then call('hdel', lock, field) elseif isWriter(field) then writing = left end
      longest = math.max(longest, left)
    end
  end
  if longest == 0 then
    call('del', lock)
    return false
  end
  local mode = writing and 'write' or 'read'
  call('hset', lock, 'mode', mode)
  call('pexpire', lock, longest)
  return mode, writing or longest
end

local swept = {}
-- Among many readers nothing calls `settle`, so each batch of reads drops the lapsed ones in a small sample.
local function sweep(lock, base)
  if swept[lock] then return end
  swept[lock] = true
  if call('hlen', lock) <= FEW_HOLDERS + 1 then return end
  local sample = call('hscan', lock, now() % 65536)[2]
  for n = 0, math.min(#sample / 2, FEW_HOLDERS) - 1 do
    local i = (now() + n) % (#sample / 2) * 2 + 1
    if sample[i] ~= 'mode' and leaseOf(lock, base, sample[i]) <= 0 then call('hdel', lock, sample[i]) end
  end
end

local function outlast(lock, ms)
  if call('pttl', lock) < ms then call('pexpire', lock, ms) end
end

local function grant(keys, field, mode, ttl)
  ttl = math.max(call('pttl', keys[2]), ttl)
  call('set', keys[2], '1', 'px', ttl)
  call('hset', keys[1], 'mode', mode, field, '1')
  outlast(keys[1], ttl)
  return 1
end

local function stopWaiting(writers, field)
  local waited = call('zrem', writers, field) == 1
  if waited then expireWithLast(writers) end
  return waited
end

-- Answers 1, or busy. A read `within` a live hold enters whatever the mode, and ahead of waiting writers.
-- It answers 0 if that hold is gone.
function ops.acquireRead(keys, field, ttl, base, within)
  local lock, left = keys[1], nil
  local mode = modeOf(lock)
  local entitled = mode and (call('hexists', lock, field) == 1 or within ~= '' and
    call('hexists', lock, within) + call('hexists', lock, within .. ':write') > 0)
  if not entitled then
    if within ~= '' then return 0 end
    if mode == 'write' then mode, left = settle(lock, base) end
    if mode == 'write' then return busy(left) end
    left = call('pttl', keys[3])
    if left ~= -2 then return busy(left) end
  end
  if mode == 'read' then sweep(lock, base) end
  return grant(keys, field, mode or 'read', ttl)
end

-- Answers 1, or busy. A writer that `waits` leaves a mark, which holds back new readers.
function ops.acquireWrite(keys, field, ttl, base, waits)
  local lock = keys[1]
  if modeOf(lock) and call('hexists', lock, field) == 0 then
    local mode, left = settle(lock, base)
    if mode then
      if waits then
        call('zadd', keys[3], now() + PLACE_MS, field)
        expireWithLast(keys[3])
      end
      return busy(untilHeartbeat(left))
    end
  end
  stopWaiting(keys[3], field)
  return grant(keys, field, 'write', ttl)
end

-- keys: lock, marker. Sets the count (0 leaves it) and the lease. Answers the expiry, or 0 if the hold is lost.
function ops.update(keys, field, ttl, stamp, count, base, channel)
  local lock = keys[1]
  if call('hexists', lock, field) == 0 or call('exists', keys[2]) == 0 then return 0 end
  if count > 0 then call('hset', lock, field, count) end
  local expiry = retime(keys[2], ttl, stamp, channel)
  if count > 0 and call('hlen', lock) <= FEW_HOLDERS + 1 then settle(lock, base) end
  outlast(lock, expiry - now())
  return expiry
end

-- Gives up a hold, now or after `keep` ms, or a waiting writer's mark. A hand-over gives no channel.
-- Answers 0 if there was no hold, else 1 + the number of listeners.
function ops.release(keys, field, keep, base, channel)
  local lock, writer = keys[1], isWriter(field)
  local held = call('hexists', lock, field)
  if held == 1 and keep > 0 then
    call('pexpire', keys[2], keep)
  elseif held == 1 then
    call('hdel', lock, field)
    call('del', keys[2])
  end

  local mode = held == 1 or modeOf(lock)
  if mode and (writer or keep > 0 or call('hlen', lock) <= FEW_HOLDERS + 1) then mode = settle(lock, base) end
  if not channel then return held end

  local wakes = not mode or keep > 0
  if writer and held == 1 then
    -- Waiting writers mark again when the message reaches them. Until then the readers have their chance.
    call('del', keys[3])
    wakes = true
  elseif writer and stopWaiting(keys[3], field) then
    wakes = true
  end
  return held * (1 + (wakes and publish(channel, writer and '1' or '0') or 0))
end
