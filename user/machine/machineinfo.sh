#!/bin/sh
# Prints the conditions of a measurement, as the remarks that `abel plot` compares between logs.
set -u
if [ $# != 0 ]; then
  echo "Usage: machineinfo"
  echo "Prints the kernel, the machine, the clock's source and the cores' measured frequency."
  case $1 in -h | --help) exit 0 ;; *) exit 2 ;; esac
fi
PATH=$(dirname "$0"):$PATH
clock=/sys/devices/system/clocksource/clocksource0

describe_machine() {
  awk -F '\t*: *' '
    $1 == "model name" { model = $2; cpus++ }
    $1 == "physical id" && !seen[$2]++ { sockets++ }
    $1 == "flags" && / hypervisor/ { kind = ", virtual" }
    $1 == "MemTotal" { gib = $2 / 1048576 }
    END { printf "%s, %d CPUs, %d sockets, %.1f GiB%s\n", model, cpus, sockets, gib, kind }
  ' /proc/cpuinfo /proc/meminfo
}

release=$(uname -r)
case $release in
  *-abel) echo "# kernel: Abel $release" ;;
  *) echo "# kernel: Linux $release" ;;
esac
echo "# machine: $(describe_machine)"

source=$(cat $clock/current_clocksource 2>/dev/null || echo unknown)
calibration=$(cat $clock/calibration 2>/dev/null) # Linux has no such file
if [ "$calibration" = guessed ]; then
  echo "# clock: $source (uncalibrated)"
  echo "# frequency: unknown"
else
  echo "# clock: $source${calibration:+ (calibrated by $calibration)}"
  echo "# frequency: $(machineprobe frequency)"
fi
