-- Sets, clears or reads (ARGV[1]) users' bits in the buckets KEYS[3...], and gives a 1 or a 0 for
-- each that is read. Only the bucket KEYS[ARGV[2]] is set, and it lives ARGV[3] milliseconds. The
-- users ARGV[5...] are offsets, or if ARGV[4] is 1, names that the hash KEYS[1] numbers.
local touch, bits = ARGV[1], {unpack(ARGV, 5)}
if ARGV[4] == '1' then
  bits = redis.call('HMGET', KEYS[1], unpack(bits))
  if touch == 'Beat' then
    local count, added, new = redis.call('HLEN', KEYS[1]), {}, {}
    -- Were the names evicted, their old bits would pass for the new ones'.
    if count == 0 then redis.call('DEL', unpack(KEYS, 3)) end
    for i = 1, #bits do
      local name = ARGV[i + 4]
      if not (bits[i] or added[name]) then
        added[name], count = string.format('%d', count), count + 1
        new[#new + 1] = name
        new[#new + 1] = added[name]
      end
      bits[i] = bits[i] or added[name]
    end
    if #new > 0 then redis.call('HSET', KEYS[1], unpack(new)) end
    redis.call('PEXPIRE', KEYS[1], ARGV[3] + 1000)
  end
end
local fields, last, found = {}, 0, {}
for i = 1, #bits do
  found[i] = 0
  if bits[i] and touch == 'Ask' then
    fields[last + 1], fields[last + 2], fields[last + 3], last = 'GET', 'u1', bits[i], last + 3
  elseif bits[i] then
    fields[last + 1], fields[last + 2], fields[last + 3] = 'SET', 'u1', bits[i]
    fields[last + 4], last = touch == 'Beat' and '1' or '0', last + 4
  end
end
if touch == 'Beat' then
  local key = KEYS[tonumber(ARGV[2])]
  redis.call('BITFIELD', key, unpack(fields))
  redis.call('PEXPIRE', key, ARGV[3])
  return {}
end
for k = 3, #KEYS do
  if last > 0 and redis.call('EXISTS', KEYS[k]) == 1 then
    local old, at = redis.call(touch == 'Ask' and 'BITFIELD_RO' or 'BITFIELD', KEYS[k], unpack(fields)), 0
    for i = 1, #bits do
      if bits[i] then at = at + 1; if old[at] == 1 then found[i] = 1 end end
    end
  end
end
return found
