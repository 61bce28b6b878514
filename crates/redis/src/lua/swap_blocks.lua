-- Replaces blocks of a filter's last stage that are as they were read, and says which. ARGV: the
-- filter's length, that stage's capacity, the length with one more stage, and for each block its
-- first and last offsets as text, its new ids, and its old and new bytes. A full stage is left as it is, for good.
if redis.call('STRLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return {} end
local count, capacity, made = redis.call('BITFIELD', KEYS[1], 'GET', 'i64', 0)[1], tonumber(ARGV[2]), {}
if count >= capacity then
  redis.call('SETRANGE', KEYS[1], ARGV[3] - 1, '\0')
  count = 0
else
  local call, key, packed, at = redis.call, KEYS[1], ARGV[4], 1
  while at <= #packed do
    local first, last, ids, old, new
    first, last, ids, old, new, at = struct.unpack('<ssI4c64c64', packed, at)
    local swapped = count < capacity and call('GETRANGE', key, first, last) == old
    if swapped then
      call('SETRANGE', key, first, new)
      count = count + ids
    end
    made[#made + 1] = swapped and 1 or 0
  end
end
redis.call('BITFIELD', KEYS[1], 'SET', 'i64', 0, count)
return made
