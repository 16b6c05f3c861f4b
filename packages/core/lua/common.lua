-- The start of every script. A script is this file, one kind's operations and batch.lua.
-- Before it comes a line that sets `clustered`.
-- An operation is `ops.name(keys, ...)`. It answers with an integer or a flat array, and is safe to run twice.

local call = redis.call
local ops = {}
-- Sharded pub/sub came with Redis 7, as did this field.
local sharded = clustered and redis.REDIS_VERSION_NUM

local function conflict(reason)
  error('CONFLICT ' .. reason, 0)
end

-- The answer to an attempt that must wait: minus the time after which to ask again.
local function busy(ms)
  return ms < 0 and -1000 or -1 - ms
end

-- Returns how many clients heard it. A message is only a hint, so a refusal is not an error.
local function publish(channel, message)
  return tonumber(redis.pcall(sharded and 'spublish' or 'publish', channel, message)) or 0
end

-- Whether a hash entry is a hold by keyhold or Redisson, as opposed to somebody's data.
local function isHold(field, count)
  return string.find(count, '^%d+$')
    and (string.find(field, '^kh:.*:%d+:%w+:%w+%.%w+') or string.find(field, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+'))
end
