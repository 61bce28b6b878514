-- Takes the users ARGV[2...] out of both generations: all, or those whose token is ARGV[1].
for _, key in ipairs(KEYS) do
  local tokens, released = redis.call('HMGET', key, unpack(ARGV, 2)), {}
  for i, token in ipairs(tokens) do
    if token and (ARGV[1] == '' or token == ARGV[1]) then released[#released + 1] = ARGV[i + 1] end
  end
  if #released > 0 then
    redis.call('HDEL', key, unpack(released))
    -- An emptied hash may keep its large table, so one that has only its start time is made afresh.
    local began = redis.call('HLEN', key) == 1 and redis.call('HGET', key, '')
    if began then
      redis.call('DEL', key)
      redis.call('HSET', key, '', began)
    end
  end
end
