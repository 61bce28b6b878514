-- Adds ARGV to the Bloom filter KEYS[1], unless that is gone: BF.MADD alone would create an empty one.
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
return redis.call('BF.MADD', KEYS[1], unpack(ARGV))
