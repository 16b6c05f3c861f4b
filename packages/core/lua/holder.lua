-- The one entry of an existing lock hash: owner id and re-entry count.
local function holderOf(lock)
  local entry = call('hscan', lock, '0')[2]
  if #entry ~= 2 or not isHold(entry[1], entry[2]) then
    conflict(entry[1] == 'mode' and 'it is a read-write lock, or other data' or 'the key holds other data')
  end
  return entry[1], entry[2]
end
