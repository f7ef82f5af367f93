#!/bin/sh
# mixed.sh SECONDS STRESSOR...: runs every kind of load at once, and fails if any of them does.
end=$(($(date +%s) + $1))
shift

repeat() {
  round=0
  while [ "$round" = 0 ] || [ "$(date +%s)" -lt "$end" ]; do
    round=$((round + 1))
    "$@" >"$1.log" 2>&1 || { grep -v " ok$" "$1.log"; touch failed; return; }
  done
  echo "$1: $round rounds"
}

stressors() {
  shift $(((round - 1) % $#))
  su - user -c "stress-ng --$1 $((1 + $(nproc) / 4)) --timeout 1 --verify --temp-path $PWD/stress"
  # Status 3 says that a worker never got going, as happens when its second passes in the queue.
  case $? in 0 | 3) ;; *) return 1 ;; esac
}
races() { guesttest --seed "$round" --timeout 3000 'stress_*'; }
mail() { mailbench --seconds 1; }

mkdir -m 777 stress
repeat stressors "$@" &
repeat races &
repeat mail &
wait
rm -f /dev/shm/stress-ng-* # which its shm stressor leaves now and then, on Linux too
[ ! -e failed ]
