-- Adds each of ARGV[2...] to a set and says whether it was new, unless the set should exist
-- (ARGV[1]) and is lost.
if redis.call('EXISTS', KEYS[1]) == 0 then
  if ARGV[1] == '1' then return false end
  redis.call('SADD', KEYS[1], -1)
end
local added = {}
for i = 2, #ARGV do added[i - 1] = redis.call('SADD', KEYS[1], ARGV[i]) end
return added
