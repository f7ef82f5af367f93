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

machineinfo
cores=${CORES:-$(core_counts)}
failed=
for benchmark in ${BENCHMARKS:-statbench openbench mailbench mapbench}; do
  "$benchmark" --cores "$cores" "$@" || failed="$failed $benchmark"
done
echo "# end${failed:+, but these failed:}$failed"
[ -z "$failed" ]
