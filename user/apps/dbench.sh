# dbench replays the start of its trace of a file server's client, and then all is synced.
#
# It would run for a fixed time. To give it a fixed amount of work, the load ends with a request
# that stops it: the close of a handle that is not open.

last_words="handle 1 was not found"

prepare() {
  head -n "$units" /usr/share/dbench/client.txt >load
  echo "Close 1 NT_STATUS_OK" >>load
  mkdir files
}

work() {
  dbench -c load -D files -t 100000 1 >report 2>&1 || true
  sync
}

check() {
  expect "the errors" "($((units + 1))) ERROR: $last_words" \
    "$(grep -iE 'error|failed|unknown' report | grep -v -e '^Child failed' -e 'barrier semaphore')"
}
