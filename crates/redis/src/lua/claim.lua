-- Claims each user in ARGV[2] who has no claim in the current generation (KEYS[1]) or the previous
-- (KEYS[2]), and gives the tokens that stand. ARGV[2] is pairs of 8-byte users and tokens. The field
-- '' says when the current generation began, and it is current for ARGV[1] seconds.
local now, began = redis.call('TIME')[1], redis.call('HGET', KEYS[1], '')
if not began or now - began >= tonumber(ARGV[1]) then
  if began then
    redis.call('UNLINK', KEYS[2])
    redis.call('RENAME', KEYS[1], KEYS[2])
  end
  -- A long value keeps Redis from using its small encoding, which is searched field by field.
  redis.call('HSET', KEYS[1], '', now .. string.rep(' ', 64))
end
local packed, users, made = ARGV[2], {}, {}
for i = 1, #packed / 16 do users[i] = packed:sub(i * 16 - 15, i * 16 - 8) end
local tokens = redis.call('HMGET', KEYS[1], unpack(users))
local older = redis.call('EXISTS', KEYS[2]) == 1 and redis.call('HMGET', KEYS[2], unpack(users)) or {}
local last = 0
for i = 1, #users do
  if not tokens[i] then
    tokens[i] = older[i] or packed:sub(i * 16 - 7, i * 16)
    if not older[i] then made[last + 1], made[last + 2], last = users[i], tokens[i], last + 2 end
  end
end
if last > 0 then redis.call('HSET', KEYS[1], unpack(made)) end
return table.concat(tokens)
