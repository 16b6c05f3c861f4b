-- keys: lock. Sets the count (0 leaves it) and the lease. Answers the expiry, or 0 if the owner has lost the lock.
function ops.update(keys, owner, ttl, stamp, count, channel)
  if call('hexists', keys[1], owner) == 0 then return 0 end
  if count > 0 then call('hset', keys[1], owner, count) end
  return retime(keys[1], ttl, stamp, channel)
end
