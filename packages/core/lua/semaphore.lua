-- The semaphore. keys: counter of free permits, sorted set of holder -> expiry. The limit is the sum of both.
-- Keys that we created go with their last holder. Once Redisson uses them they stay, as it expects.

-- If their last holder lapses instead, they stay this much longer. Redisson may have taken a permit unseen,
-- and does not extend the keys.
local GRACE_MS = 3600000

-- Whether the keys are ours to delete. Ask before changing them: ours never have a counter without a holder.
local function areOurs(keys)
  local left = call('pttl', keys[1])
  return left == -2 or left >= 0 and call('exists', keys[2]) == 1
end

local function save(keys, free, ours)
  local last = call('zrange', keys[2], -1, -1, 'withscores')
  if ours and not last[1] then return call('del', keys[1]) end
  call('set', keys[1], free)
  if ours and string.sub(last[1], 1, 3) == 'kh:' then
    call('pexpireat', keys[1], last[2] + GRACE_MS)
    call('pexpireat', keys[2], last[2] + GRACE_MS)
  else
    call('persist', keys[2])
  end
end

-- The free permits and the limit in Redis, which must be `limit` or `other` while anybody goes by it.
local function freePermits(keys, ours, limit, other)
  local stored, held = call('get', keys[1]), call('zcard', keys[2])
  if stored and not string.find(stored, '^%-?%d+$') then conflict('the key holds other data') end
  local total = stored and stored + held or limit
  if total ~= limit and total ~= other then
    if not ours or call('zcount', keys[2], now(), '+inf') > 0 then
      conflict(string.format('its limit in Redis is %.0f permits, not %.0f (or the key holds other data)', total, limit))
    end
    total = limit
  end
  return total - held, total
end

-- Answers 1, or busy until the first holder's lease ends.
function ops.acquire(keys, owner, ttl, limit)
  local ours = areOurs(keys)
  local free = freePermits(keys, ours, limit)
  local reaped = call('zremrangebyscore', keys[2], '-inf', now())
  free = free + reaped
  local present = call('zscore', keys[2], owner)
  if free <= 0 and not present then
    if reaped > 0 then save(keys, free, ours) end
    return busy((call('zrange', keys[2], 0, 0, 'withscores')[2] or 0) - now())
  end
  call('zadd', keys[2], math.max(present or 0, now() + ttl), owner)
  save(keys, present and free or free - 1, ours)
  return 1
end

-- Answers the expiry, or 0 if the permit is lost.
function ops.update(keys, owner, ttl, stamp, channel)
  local present, free = tonumber(call('zscore', keys[2], owner)), call('get', keys[1])
  if not present or present <= now() or not free then return 0 end
  local expiry = nextExpiry(present, ttl, stamp, channel)
  call('zadd', keys[2], expiry, owner)
  save(keys, free, areOurs(keys))
  return expiry
end

-- Returns a permit, now or after `keep` ms. A hand-over gives no channel.
-- Answers 0 if the owner had none, else 1 + the number of listeners.
function ops.release(keys, owner, keep, channel)
  if #owner == 32 and not string.find(owner, '%X') then
    -- One of Redisson's, which are stored as raw bytes.
    owner = string.gsub(owner, '..', function(hex) return string.char(tonumber(hex, 16)) end)
  end
  local held = call('zscore', keys[2], owner) and 1 or 0
  local free = tonumber(call('get', keys[1]))
  if held == 1 then
    local ours = areOurs(keys)
    if keep > 0 then call('zadd', keys[2], now() + keep, owner) else call('zrem', keys[2], owner) end
    if free then
      free = keep > 0 and free or free + 1
      save(keys, free, ours)
    end
  end
  if not channel or (held == 0 and free and free <= 0) then return held end
  return held * (1 + publish(channel, math.max(free or 1, 1)))
end

-- Changes the limit. Present holders keep their permits, so the counter may go below zero. Answers 1.
function ops.setLimit(keys, from, to, channel)
  local ours = areOurs(keys)
  local free, total = freePermits(keys, ours, from, to)
  free = free + to - total
  save(keys, free, ours)
  publish(channel, math.max(free, 1))
  return 1
end
