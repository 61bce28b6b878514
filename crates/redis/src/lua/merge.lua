-- Adds KEYS[2] to KEYS[1] with the command ARGV[2], unless the first should exist (ARGV[1]) and is
-- lost, or the second is.
if redis.call('EXISTS', KEYS[2]) == 0 then return false end
if ARGV[1] == '1' and redis.call('EXISTS', KEYS[1]) == 0 then return false end
if ARGV[2] == 'BITOP' then return redis.call('BITOP', 'OR', KEYS[1], KEYS[1], KEYS[2]) end
return redis.call(ARGV[2], KEYS[1], KEYS[1], KEYS[2])
