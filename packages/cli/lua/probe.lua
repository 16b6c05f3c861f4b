-- Tries each command that keyhold's scripts use, on a key that nobody else has, and leaves nothing behind.
-- KEYS[1]  the probe key
-- ARGV     the channel of a lock of that name, then 'cluster' or 'single'
-- Reply    { the subscribe command that waiters use, then a command and its error for each refusal }

local key, channel = KEYS[1], ARGV[1]
local sharded = ARGV[2] == 'cluster' and redis.REDIS_VERSION_NUM
local reply = { sharded and 'ssubscribe' or 'subscribe' }

local function try(command, ...)
  local answer = redis.pcall(command, ...)
  local problem = type(answer) == 'table' and answer.err
  -- A command that gets as far as the key's type was allowed to run.
  if not problem or string.find(problem, 'WRONGTYPE') then return true end
  reply[#reply + 1] = command
  reply[#reply + 1] = problem
  return false
end

-- None of these creates a key.
try('time')
for _, command in ipairs({ 'exists', 'type', 'pttl', 'get', 'hlen', 'hgetall', 'llen', 'lpop', 'zcard', 'persist' }) do
  try(command, key)
end
for _, command in ipairs({ 'hexists', 'hget', 'hdel', 'hscan', 'lindex', 'zrem', 'zscore', 'pexpire', 'pexpireat' }) do
  try(command, key, '0')
end
for _, command in ipairs({ 'getrange', 'lrange', 'lrem', 'zcount', 'zrange', 'zrangebyscore', 'zremrangebyscore' }) do
  try(command, key, '0', '0')
end
try(sharded and 'spublish' or 'publish', channel, '0')

-- These would, so they run against a string that expires by itself even if DEL is refused.
if try('set', key, '1', 'px', 100) then
  try('decr', key)
  try('hset', key, 'field', '1')
  try('rpush', key, '1')
  try('zadd', key, '1', '1')
end
try('del', key)
return reply
