#!/bin/sh
# strace.sh LIST: runs strace's tests that the list names, and prints "OUTCOME NAME" for each.
# These are what the suite's Makefile sets, but for a shorter time limit.
export STRACE=/usr/bin/strace STRACE_ARCH=x86_64 STRACE_NATIVE_ARCH=x86_64 MIPS_ABI=
export SIZEOF_KERNEL_LONG_T=8 SIZEOF_LONG=8 TIMEOUT_DURATION=120 srcdir=.
list=$PWD/$1
cd "$HOME/strace" || exit
while read -r name; do
  setsid ./run.sh "./$name.test" </dev/null >/tmp/output 2>&1 &
  wait $! 2>/dev/null
  status=$?
  kill -KILL -$! 2>/dev/null
  case $status in
    0) echo "passed $name" ;;
    77) echo "skipped $name $(tail -n 2 /tmp/output | cut -c 1-200 | tr '\n' ' ')" ;;
    *)
      difference=$(grep -E '^[-+][^-+]' /tmp/output | head -n 2)
      echo "failed $name $({ echo "$difference" && tail -n 2 /tmp/output; } | cut -c 1-200 | tr '\n' ' ')"
      ;;
  esac
  rm -rf "${name%.gen}.dir"
done <"$list"
