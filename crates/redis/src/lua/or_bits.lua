-- Adds the bits ARGV[2] to a chunk by way of KEYS[2], unless it should exist (ARGV[1]) and is lost.
if redis.call('STRLEN', KEYS[1]) == 0 and ARGV[1] == '1' then return false end
redis.call('SET', KEYS[2], ARGV[2])
local length = redis.pcall('BITOP', 'OR', KEYS[1], KEYS[1], KEYS[2])
redis.call('DEL', KEYS[2])
return length
