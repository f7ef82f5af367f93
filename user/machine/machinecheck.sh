#!/bin/sh
# Checks that the kernel works on this machine, and prints one block that can be sent as a report.
# shellcheck disable=SC2317 # the checks are called by name
set -u
PATH=$(dirname "$0"):$PATH
CHECKS="cores clocks memory shootdowns stress races"
PATIENCE_SECONDS=300
RACING_SECONDS=20

probe() { timeout -s KILL $PATIENCE_SECONDS machineprobe "$1"; }

check_cores() {
  cd /sys/devices/system/cpu || return
  if [ "$(cat online)" != "$(cat present)" ]; then
    echo "only CPUs $(cat online) of $(cat present) are online"
    return 1
  fi
  # Abel does not list a CPU that it could not use.
  ! dmesg | grep -o -e 'the CPU with APIC ID .* did not start.*' -e '[0-9]* CPUs stay parked.*' &&
    probe cores
}

check_clocks() {
  if grep -qsx guessed /sys/devices/system/clocksource/clocksource0/calibration; then
    echo "the clock could not be calibrated"
    return 1
  fi
  probe clocks
}

check_memory() { probe memory; }
check_shootdowns() { probe shootdowns; }

check_stress() {
  output=$(guesttest --timeout $PATIENCE_SECONDS shootdown 'stress_*' 2>&1)
  status=$?
  printf '%s\n' "$output" | grep -v ' \.\.\. ok$'
  return $status
}

# racecheck uses four CPUs at most, so each run gets four from across the machine.
check_races() {
  cpus=$(nproc) end=$(($(date +%s) + RACING_SECONDS)) runs=0
  [ "$cpus" -gt 1 ] || { echo "there can be none on one CPU" && return; }
  while [ "$(date +%s)" -lt $end ]; do
    chosen=$(for n in 0 1 2 3; do echo $(((runs + n * cpus / 4) % cpus)); done | xargs | tr ' ' ,)
    runs=$((runs + 1))
    output=$(taskset -c "$chosen" racecheck --histories 100 --seed $runs 2>&1) && continue
    echo "on CPUs $chosen, with seed $runs:"
    printf '%s\n' "$output" | grep -v 'histories explained'
    return 1
  done
  echo "every result was explained in $runs runs of racecheck"
}

for name; do
  case " $CHECKS " in *" $name "*) continue ;; esac
  echo "Usage: machinecheck [CHECK]..."
  echo "Checks this machine in about a minute. The checks are: $CHECKS."
  case $name in -h | --help) exit 0 ;; *) exit 2 ;; esac
done

# Each line is printed as soon as it is known, so the block is of use even if the machine dies.
echo "======== machine check: send all from here ========"
machineinfo
case $(uname -r) in *-abel) dmesg | sed -e 's/^\[[ 0-9.]*\] //' -e '/^boot: /d' | head -n 40 ;; esac
failed=
chosen_checks=${*:-$CHECKS}
for name in $chosen_checks; do
  if said=$("check_$name" 2>&1); then
    verdict=ok
  else
    verdict=FAILED failed="$failed $name"
  fi
  printf '%-11s %-7s %s\n' "$name" $verdict "${said:-it did not finish}"
done
if [ "$failed" ]; then echo "These FAILED:$failed"; else echo "All passed."; fi
echo "======== machine check: to here ========"
[ -z "$failed" ]
