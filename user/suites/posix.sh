#!/bin/sh
# posix.sh LIST: runs the Open POSIX tests that the list names, and prints "OUTCOME NAME" for each.
while read -r name; do
  directory=$(mktemp -d)
  cp "$HOME/posix/$name" "$directory/test"
  # A session of its own, because some tests signal their whole group.
  # Some spin for ever, once the compiler has optimised them.
  # shellcheck disable=SC3045 # BusyBox has it
  (cd "$directory" && ulimit -t 25 && exec setsid timeout -s KILL 240 ./test) </dev/null >/tmp/output 2>&1 &
  wait $! 2>/dev/null
  status=$?
  kill -KILL -$! 2>/dev/null
  case $status in
    0) echo "passed $name" ;;
    4 | 5) echo "skipped $name $(tail -n 1 /tmp/output)" ;;
    *) echo "failed $name status $status: $(tail -n 1 /tmp/output)" ;;
  esac
  rm -rf "$directory"
done <"$1"
