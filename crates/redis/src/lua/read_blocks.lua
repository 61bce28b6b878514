-- A filter's length, then its counter and the block at each offset that is packed in ARGV[1].
local pieces = {redis.call('GETRANGE', KEYS[1], 0, 7)}
for at = 1, #ARGV[1], 4 do
  local offset = struct.unpack('<I4', ARGV[1], at)
  pieces[#pieces + 1] = redis.call('GETRANGE', KEYS[1], string.format('%d', offset), string.format('%d', offset + 63))
end
return {redis.call('STRLEN', KEYS[1]), table.concat(pieces)}
