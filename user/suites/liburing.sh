#!/bin/sh
# liburing.sh LIST: runs liburing's tests that the list names, and prints "OUTCOME NAME" for each.
# Linux's root is a ramfs, which lacks O_DIRECT, fallocate and extended attributes.
mount -t tmpfs tmpfs /tmp
while read -r name; do
  directory=$(mktemp -d)
  cp "$HOME/liburing/$name.t" "$HOME/liburing/exec-target.t" "$directory"
  # The limit is that of the suite's own runner.
  (cd "$directory" && exec setsid timeout -s KILL 60 "./$name.t") </dev/null >/tmp/output 2>&1 &
  wait $! 2>/dev/null
  status=$?
  kill -KILL -$! 2>/dev/null
  # Many tests exit with zero when a feature is missing, and only say so.
  excuse=$(grep -iE 'skip|not supported|unsupported' /tmp/output | head -n 1)
  if [ $status = 0 ] && [ -z "$excuse" ]; then
    echo "passed $name"
  elif [ $status = 0 ] || [ $status = 77 ]; then
    echo "skipped $name $excuse"
  else
    echo "failed $name status $status: $(tail -n 3 /tmp/output | tr '\n' ' ')"
  fi
  rm -rf "$directory"
done <"$1"
