-- The end of every script: runs a batch of operations in order.
-- KEYS     the keys of every operation, one after another
-- ARGV[1]  JSON: [[operation, number of keys, ...arguments], ...]
-- ARGV[2]  present on a cluster
-- Reply    one entry per operation. A string is that operation's error, and fails no other.

local replies, first = {}, 1
for i, op in ipairs(cjson.decode(ARGV[1])) do
  local after = first + op[2]
  local ok, reply = pcall(ops[op[1]], { unpack(KEYS, first, after - 1) }, unpack(op, 3))
  replies[i] = ok and reply or type(reply) == 'table' and reply.err or tostring(reply)
  first = after
end
return replies
