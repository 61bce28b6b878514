-- Runs the command ARGV[3...] on a chunk, unless it should exist (ARGV[1]) and is lost. A new
-- string gets its whole length (ARGV[2]) at once: growing it would take twice the memory.
if redis.call('EXISTS', KEYS[1]) == 0 then
  if ARGV[1] == '1' then return false end
  if ARGV[2] ~= '0' then redis.call('SETRANGE', KEYS[1], ARGV[2] - 1, '\0') end
end
return redis.call(ARGV[3], KEYS[1], unpack(ARGV, 4))
