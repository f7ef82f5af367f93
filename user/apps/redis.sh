# Clients increment random counters while a forked child saves the database.

start() {
  redis-server --bind 127.0.0.1 --save '' --enable-debug-command yes --logfile log &
  await sh -c "redis-cli dbsize | grep -x '[0-9]*'"
}

sum_of_counters() {
  redis-cli eval "local sum = 0
    for _, key in ipairs(redis.call('keys', 'counter:*')) do sum = sum + redis.call('get', key) end
    return sum" 0
}

prepare() {
  start
  redis-cli debug populate 10000 >/dev/null
  digest=$(redis-cli debug digest)
}

work() {
  redis-cli bgsave >/dev/null
  redis-benchmark -q -t incr -r 1000 -c "$clients" -n "$units" >report
  await test -e dump.rdb
}

check() {
  expect "the sum of the counters" "$units" "$(sum_of_counters)"
  redis-cli shutdown nosave
  wait
  start
  expect "the digest of the saved database" "$digest" "$(redis-cli debug digest)"
}
