#!/bin/sh
# mixed.sh SECONDS STRESSOR...: runs every kind of load at once, and fails if any of them does.
# A machine with a disk must have the mirror too.
DISK=/dev/nvme0n1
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

disk() (
  cd /mnt && mailbench --mode durable --operations 20 && diskbench --operations 20 &&
    guesttest --seed "$round" --timeout 3000 'stress_files*' && racecheck --histories=20
)
network() { netbench --address 192.0.2.2 --seconds 1; }

mkdir -m 777 stress
repeat stressors "$@" &
repeat races &
repeat mail &
if [ -e $DISK ]; then
  mount -t ext4 $DISK /mnt || exit
  repeat disk &
  repeat network &
fi
wait
if [ -e $DISK ]; then
  umount /mnt || exit
  sleep 65 # for the connections in TIME-WAIT
fi
rm -f /dev/shm/stress-ng-* # which its shm stressor leaves now and then, on Linux too
[ ! -e failed ]
