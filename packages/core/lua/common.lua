-- The start of every script. A script is this file, one kind's operations and batch.lua.
-- An operation is `ops.name(keys, ...)`. It answers with an integer or a flat array, and is safe to run twice.

local call = redis.call
local ops = {}

local clock
-- Server time in ms, read once per call.
local function now()
  if not clock then
    local time = call('time')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

local function conflict(reason)
  error('CONFLICT ' .. reason, 0)
end

-- The answer to an attempt that must wait: minus the time after which to ask again.
local function busy(ms)
  return ms < 0 and -1000 or -1 - ms
end

-- Returns how many clients heard it. A message is only a hint, so a refusal is not an error.
local function publish(channel, message)
  local sharded = ARGV[2] and redis.REDIS_VERSION_NUM
  return tonumber(redis.pcall(sharded and 'spublish' or 'publish', channel, message)) or 0
end

-- Whether a hash entry is a hold by keyhold or Redisson, as opposed to somebody's data.
local function isHold(field, count)
  return string.find(count, '^%d+$')
    and (string.find(field, '^kh:.*:%d+:%w+:%w+%.%w+') or string.find(field, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+'))
end

-- The expiry that a write leaves. It moves earlier only if the writer knew the present one (its `stamp`),
-- so a copy of an old write that arrives late cannot cut a newer lease short.
local function nextExpiry(present, ttl, stamp)
  local asked = now() + ttl
  return (asked > present or math.abs(present - stamp) <= 2) and asked or present
end

-- Applies nextExpiry to a key. It always writes, or a WAIT that follows would confirm nothing.
local function retime(key, ttl, stamp)
  local left = call('pttl', key)
  local expiry = nextExpiry(now() + left, ttl, stamp)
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
