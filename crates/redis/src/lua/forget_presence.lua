-- Clears users' bits in the buckets KEYS[2...], and gives a 1 for each user who left any trace. The
-- users ARGV[2...] are offsets, or if ARGV[1] is 1, names that the hash KEYS[1] numbers.
local found = {}
for i = 2, #ARGV do
  local bit, was_there = ARGV[i], 0
  if ARGV[1] == '1' then
    bit = redis.call('HGET', KEYS[1], ARGV[i])
    if bit then
      -- The hash's length is the next free bit, so a placeholder takes the name's place. No id in
      -- normal form starts with a space.
      redis.call('HSET', KEYS[1], ' ' .. bit, bit)
      redis.call('HDEL', KEYS[1], ARGV[i])
      was_there = 1
    end
  end
  for k = 2, #KEYS do
    -- Heartbeats use BITFIELD, whose bits Kvrocks numbers differently from GETBIT's.
    if bit and redis.call('EXISTS', KEYS[k]) == 1
      and redis.call('BITFIELD_RO', KEYS[k], 'GET', 'u1', bit)[1] == 1 then
      redis.call('BITFIELD', KEYS[k], 'SET', 'u1', bit, 0)
      was_there = 1
    end
  end
  found[i - 1] = was_there
end
return found
