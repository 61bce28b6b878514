-- Adds the string ARGV[2] to a chunk with the command ARGV[3...], by way of KEYS[2], unless the
-- chunk should exist (ARGV[1]) and is lost.
if redis.call('STRLEN', KEYS[1]) == 0 and ARGV[1] == '1' then return false end
local command = {unpack(ARGV, 3)}
for _, key in ipairs({KEYS[1], KEYS[1], KEYS[2]}) do command[#command + 1] = key end
redis.call('SET', KEYS[2], ARGV[2])
local reply = redis.pcall(unpack(command))
redis.call('DEL', KEYS[2])
return reply
