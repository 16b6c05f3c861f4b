-- Leases and heartbeats, by the server's clock.

local clock
-- Server time in ms, read once per call.
local function now()
  if not clock then
    local time = call('time')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

-- The expiry that a write leaves. It moves earlier only if the writer knew the present one (its `stamp`),
-- so a copy of an old write that arrives late cannot cut a newer lease short.
-- Waiters sleep until the expiry that they saw, so they are told of one that is earlier by a tenth, or a second.
local function nextExpiry(present, ttl, stamp, channel)
  local asked = now() + ttl
  if asked <= present and math.abs(present - stamp) > 2 then return present end
  if channel and present - asked > math.min(10 + ttl / 10, 1000) then publish(channel, '1') end
  return asked
end

-- Applies nextExpiry to a key. It always writes, or a WAIT that follows would confirm nothing.
local function retime(key, ttl, stamp, channel)
  local left = call('pttl', key)
  local expiry = nextExpiry(now() + left, ttl, stamp, channel)
  call('pexpire', key, expiry - now())
  return expiry
end

-- Makes a sorted set of expiry times, and a companion key, last as long as its last member.
local function expireWithLast(expiries, companion)
  local last = call('zrange', expiries, -1, -1, 'withscores')[2]
  if last then
    call('pexpireat', expiries, last)
    if companion then call('pexpireat', companion, last) end
  end
  return last
end

-- A waiter's mark in Redis lasts PLACE_MS and is refreshed every heartbeat.
-- Beats fall on whole seconds of server time, so that one client's go out in batches.
local PLACE_MS = 4000
local function untilHeartbeat(sooner)
  local beat = 1000 - now() % 1000
  return (sooner and sooner >= 0 and sooner < beat) and sooner or beat
end
