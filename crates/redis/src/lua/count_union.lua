-- Counts the bits that are set in any of KEYS[3...], by way of the temporary KEYS[2].
redis.call('BITOP', 'OR', KEYS[2], unpack(KEYS, 3))
local count = redis.call('BITCOUNT', KEYS[2])
redis.call('DEL', KEYS[2])
return count
