#!/bin/sh
# Runs the paper's benchmarks, adding cores a socket at a time, and prints what `abel plot` reads.
set -u
case ${1:-} in
  -h | --help)
    echo "Usage: sweep [OPTION]..."
    echo "Runs statbench, openbench, mailbench and mapbench, and prints CSV for 'abel plot'."
    echo "Each gets the options, such as --seconds S. \$BENCHMARKS and \$CORES change the lists."
    exit
    ;;
esac
PATH=$(dirname "$0"):$PATH

# One core, then whole sockets. On a machine with under four sockets, powers of two as well.
core_counts() {
  cat /sys/devices/system/cpu/cpu[0-9]*/topology/physical_package_id | sort -n | uniq -c |
    awk -v all="$(nproc)" '
      (sum += $1) < all { print sum }
      END { print 1; print all; if (NR < 4) for (n = 2; n < all; n *= 2) print n }' |
    sort -nu | xargs | tr ' ' ,
}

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
cores=${CORES:-$(core_counts)}
failed=
for benchmark in ${BENCHMARKS:-statbench openbench mailbench mapbench}; do
  "$benchmark" --cores "$cores" "$@" || failed="$failed $benchmark"
done
echo "# end${failed:+, but these failed:}$failed"
[ -z "$failed" ]
