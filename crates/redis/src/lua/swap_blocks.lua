-- Replaces blocks of a filter's last stage that are as they were read, and says which. ARGV: the
-- filter's length, that stage's capacity, the length with one more stage, and for each block its
-- offset, its new ids, and its old and new bytes. A full stage is left as it is, for good.
if redis.call('STRLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return {} end
local count, capacity, made = redis.call('BITFIELD', KEYS[1], 'GET', 'i64', 0)[1], tonumber(ARGV[2]), {}
if count >= capacity then
  redis.call('SETRANGE', KEYS[1], ARGV[3] - 1, '\0')
  count = 0
else
  for at = 1, #ARGV[4], 136 do
    local offset, ids, old, new = struct.unpack('<I4I4c64c64', ARGV[4], at)
    local first = string.format('%d', offset)
    local swapped = count < capacity and redis.call('GETRANGE', KEYS[1], first, string.format('%d', offset + 63)) == old
    if swapped then
      redis.call('SETRANGE', KEYS[1], first, new)
      count = count + ids
    end
    made[#made + 1] = swapped and 1 or 0
  end
end
redis.call('BITFIELD', KEYS[1], 'SET', 'i64', 0, count)
return made
