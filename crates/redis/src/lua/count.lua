-- Runs the steps in ARGV[3] on chunks that are all sets or all bitmaps (ARGV[1]), unless one is
-- lost. A step is an operation and two operands: positions in KEYS, or after those, sets that
-- earlier steps made. Those are named from ARGV[2], and are gone when the script ends.
if redis.call('EXISTS', unpack(KEYS)) < #KEYS then return false end
local sets, made, counts = {unpack(KEYS)}, {ARGV[2]}, {}
local UNION, INTERSECTION, DIFFERENCE, COUNT = 1, 2, 3, 4

local function on_sets(operation, to, a, b)
  if operation == COUNT then return redis.call('SINTERCARD', 2, a, b) - 1 end
  redis.call(({'SUNIONSTORE', 'SINTERSTORE', 'SDIFFSTORE'})[operation], to, a, b)
  redis.call('SADD', to, -1)
end

local function on_bitmaps(operation, to, a, b)
  if operation == COUNT and a == b then return redis.call('BITCOUNT', a) end
  redis.call('BITOP', operation == UNION and 'OR' or 'AND', to, a, b)
  if operation == DIFFERENCE then redis.call('BITOP', 'XOR', to, to, a) end
  if operation == COUNT then return redis.call('BITCOUNT', to) end
end

local apply = ARGV[1] == 'set' and on_sets or on_bitmaps
local finished = pcall(function()
  for at = 1, #ARGV[3], 5 do
    local operation, a, b = struct.unpack('<BHH', ARGV[3], at)
    if operation == COUNT then
      counts[#counts + 1] = apply(operation, made[1], sets[a], sets[b])
    else
      made[#made + 1] = ARGV[2] .. #made
      sets[#sets + 1] = made[#made]
      apply(operation, made[#made], sets[a], sets[b])
    end
  end
end)
redis.pcall('DEL', unpack(made))
return finished and counts
