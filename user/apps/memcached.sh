# memcslap's threads fetch random keys, one request at a time.

export MEMCACHED_SERVERS=127.0.0.1

statistic() {
  memcstat | sed -n "s/^[[:space:]]*$1: //p"
}

prepare() {
  memcached --user nobody --listen 127.0.0.1 --threads "$clients" &
  await memcstat
  cp /bin/wordindex value
  memccp value
}

work() {
  memcslap --test=get --concurrency="$clients" --execute-number="$share" >report
}

check() {
  expect "the number of hits" "$units" "$(statistic get_hits)"
  memccat --file=fetched value
  cmp value fetched
}
