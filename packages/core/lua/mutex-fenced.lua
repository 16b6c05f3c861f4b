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
