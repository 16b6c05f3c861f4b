-- The semaphore. keys: counter of free permits, sorted set of holder -> expiry. The limit is the sum of both.
-- Keys that we created go with their last holder. Once Redisson uses them they stay, as it expects.

-- If their last holder lapses instead, they stay this much longer. Redisson may have taken a permit unseen,
-- and does not extend the keys.
local GRACE_MS = 3600000

-- Each semaphore is read once per batch, and its counter and TTLs are written once at the end.
local states = {}

local function stateOf(keys)
  local state = states[keys[1]]
  if state then return state end
  local stored, held = call('get', keys[1]), call('zcard', keys[2])
  if stored and not string.find(stored, '^%-?%d+$') then conflict('the key holds other data') end
  -- Ours never have a counter without a holder, nor one without a TTL.
  local ours = not stored or held > 0 and call('pttl', keys[1]) >= 0
  state = { holders = keys[2], held = held, limit = stored and stored + held, ours = ours }
  states[keys[1]] = state
  return state
end

local function save(counter, state)
  if state.ours and state.held == 0 then return call('del', counter) end
  call('set', counter, state.limit - state.held)
  -- An emptied set is gone, and touching a missing key fails the script while its slot migrates.
  if state.held == 0 then return end
  local last = call('zrange', state.holders, '-1', '-1', 'withscores')
  if state.ours and string.sub(last[1], 1, 3) == 'kh:' then
    call('pexpireat', counter, last[2] + GRACE_MS)
    call('pexpireat', state.holders, last[2] + GRACE_MS)
  else
    call('persist', state.holders)
  end
end

function ops.afterBatch()
  for counter, state in pairs(states) do
    if state.changed and state.limit then save(counter, state) end
  end
end

-- The limit in Redis binds while anybody goes by it.
local function requireLimit(state, limit)
  if state.limit and state.limit ~= limit and (not state.ours or call('zcount', state.holders, now(), '+inf') > 0) then
    conflict(string.format('its limit in Redis is %.0f permits, not %.0f (or the key holds other data)', state.limit, limit))
  end
  state.limit = limit
end

-- Answers 1, or busy until the first holder's lease ends.
function ops.acquire(keys, owner, ttl, limit)
  local state = stateOf(keys)
  requireLimit(state, limit)
  if state.held > 0 and not state.reaped then
    local lapsed = call('zremrangebyscore', keys[2], '-inf', now())
    state.held, state.reaped, state.changed = state.held - lapsed, true, state.changed or lapsed > 0
  end
  local present = call('zscore', keys[2], owner)
  if state.held >= limit and not present then
    return busy(call('zrange', keys[2], '0', '0', 'withscores')[2] - now())
  end
  state.held = state.held + call('zadd', keys[2], math.max(present or 0, now() + ttl), owner)
  state.changed = true
  return 1
end

-- Answers the expiry, or 0 if the permit is lost.
function ops.update(keys, owner, ttl, stamp, channel)
  local state, present = stateOf(keys), tonumber(call('zscore', keys[2], owner))
  if not present or present <= now() or not state.limit then return 0 end
  local expiry = nextExpiry(present, ttl, stamp, channel)
  call('zadd', keys[2], expiry, owner)
  state.changed = true
  return expiry
end

-- Returns a permit, now or after `keep` ms. A hand-over gives no channel.
-- Answers 0 if the owner had none, else 1 + the number of listeners.
function ops.release(keys, owner, keep, channel)
  if #owner == 32 and not string.find(owner, '%X') then
    -- One of Redisson's, which are stored as raw bytes.
    owner = string.gsub(owner, '..', function(hex) return string.char(tonumber(hex, 16)) end)
  end
  local state, held = stateOf(keys), 0
  if keep == 0 then
    held = call('zrem', keys[2], owner)
    state.held = state.held - held
  elseif call('zscore', keys[2], owner) then
    call('zadd', keys[2], now() + keep, owner)
    held = 1
  end
  state.changed = state.changed or held == 1
  local free = state.limit and state.limit - state.held or 1
  if not channel or (held == 0 and free <= 0) then return held end
  return held * (1 + publish(channel, math.max(free, 1)))
end

-- Changes the limit. Present holders keep their permits, so the counter may go below zero. Answers 1.
function ops.setLimit(keys, from, to, channel)
  local state = stateOf(keys)
  if state.limit ~= to then requireLimit(state, from) end
  state.limit, state.changed = to, true
  publish(channel, math.max(to - state.held, 1))
  return 1
end
