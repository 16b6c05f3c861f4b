-- Every operation on a filter. One key holds both the header and the bits, so they are only ever lost together.
-- KEYS[1]  the filter
-- ARGV     operation, the caller's header, then the operation's own arguments
-- Reply    { 'ok', answer }, { 'missing' }, or { 'other', the header found }

local key, operation, header = KEYS[1], ARGV[1], ARGV[2]

local found = redis.pcall('getrange', key, 0, #header - 1)
if type(found) == 'table' then
  return string.find(found.err, 'WRONGTYPE') and { 'other', '' } or found
end
if found == '' and redis.call('exists', key) == 0 then
  if operation ~= 'create' then return { 'missing' } end
  -- ARGV[3]: the last byte. Allocating comes first, so that a refusal leaves no header behind.
  redis.call('setrange', key, ARGV[3], '\0')
  redis.call('setrange', key, 0, header)
  return { 'ok', 1 }
end
if found ~= header then return { 'other', found } end

if operation == 'create' then return { 'ok', 0 } end
if operation == 'delete' then return { 'ok', redis.call('del', key) } end
-- ARGV[3], ARGV[4]: the first and last byte.
if operation == 'count' then return { 'ok', redis.call('bitcount', key, ARGV[3], ARGV[4]) } end

-- 'add' and 'contains'. ARGV[3]: bits per item. ARGV[4]: a JSON array of bit offsets, as strings.
-- Answers with a character per item: '1' if all its bits were set already, else '0'.
local adding, hashes = operation == 'add', tonumber(ARGV[3])
local fields, n = {}, 0
for _, offset in ipairs(cjson.decode(ARGV[4])) do
  fields[n + 1], fields[n + 2], fields[n + 3] = adding and 'set' or 'get', 'u1', offset
  n = n + 3
  if adding then
    n = n + 1
    fields[n] = '1'
  end
end
local bits, answers = redis.call(adding and 'bitfield' or 'bitfield_ro', key, unpack(fields)), {}
for item = 1, #bits / hashes do
  answers[item] = '1'
  for i = (item - 1) * hashes + 1, item * hashes do
    if bits[i] == 0 then answers[item] = '0' end
  end
end
return { 'ok', table.concat(answers) }
