#!/bin/sh
# parallel.sh WORKERS ROUNDS: workers on every CPU share a directory, a log, a lock and a pipe.
set -eu
workers=$1
rounds=$2
cpus=$(nproc)

work() {
  for round in $(seq "$rounds"); do
    echo "$1 $round" >>log

    seq $(($1 * 100 + round)) | awk '{ sum += $1 } END { print sum }' >"sums/new.$1"
    mv "sums/new.$1" "sums/$1.$round"

    # A hard link is a lock, since only one process can create a name.
    until ln log lock 2>/dev/null; do usleep 20000; done
    read -r count <counter
    echo $((count + 1)) >counter
    rm lock
  done
  # The 39th field is the CPU that the process last ran on.
  cut -d ' ' -f 39 /proc/self/stat
}

if [ $# = 3 ]; then
  work "$3"
  exit
fi

mkdir sums
echo 0 >counter
used=$(
  for worker in $(seq 0 $((workers - 1))); do
    taskset -c $((worker % cpus)) sh "$0" "$workers" "$rounds" "$worker" &
  done | sort -u | wc -l
)

echo "cpus $cpus"
echo "cpus_used $used"
echo "counter $(cat counter)"
echo "log_lines $(wc -l <log)"
echo "distinct_log_lines $(sort -u log | wc -l)"
echo "log_links $(stat -c %h log)"
echo "files $(find sums -type f | wc -l)"
echo "total $(cat sums/* | awk '{ sum += $1 } END { printf "%.0f", sum }')"
