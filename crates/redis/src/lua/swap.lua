-- Sets KEYS[1] to ARGV[2] if its value ends with ARGV[1].
if redis.call('GETRANGE', KEYS[1], -8, -1) ~= ARGV[1] then return false end
return redis.call('SET', KEYS[1], ARGV[2])
