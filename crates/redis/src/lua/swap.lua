-- Sets KEYS[1] to ARGV[2] if its value ends with ARGV[1], and says whether it did. SET's own reply
-- will not do for that: from a script, Redis gives it as a status and Kvrocks as a string.
if redis.call('GETRANGE', KEYS[1], -8, -1) ~= ARGV[1] then return false end
redis.call('SET', KEYS[1], ARGV[2])
return 1
