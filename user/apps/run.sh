# run.sh WORKLOAD UNITS: runs one of the scripts beside this one, and prints the seconds it took.
#
# A workload defines `prepare`, `work` and `check`. Only `work` is timed and traced. It does
# $units units of work, a multiple of $clients. Anything that they print goes to standard error.
set -eu
here=$(dirname "$(readlink -f "$0")")
workload=$1
units=$2
clients=$(nproc)
# shellcheck disable=SC2034 # for the workloads
share=$((units / clients))

fail() {
  echo "$workload: $*" >&2
  exit 1
}

# expect WHAT WANTED FOUND
expect() {
  [ "$2" = "$3" ] || fail "$1 should be '$2', but is '$3'"
}

# await COMMAND...: until it succeeds, as it does once a server has started.
await() {
  for _ in $(seq 600); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  "$@" || fail "gave up waiting for: $*"
}

# in_parallel FUNCTION: calls it once for each client, with the client's number.
in_parallel() {
  started=
  for client in $(seq "$clients"); do
    "$1" "$client" &
    started="$started $!"
  done
  for pid in $started; do wait "$pid"; done
}

# shellcheck source=/dev/null
. "$here/$workload.sh"

if [ "${3:-}" = work ]; then
  work
  exit
fi
mkdir -m 777 /tmp/work
cd /tmp/work
prepare >&2
sync
time -f %e -o /tmp/seconds mtrace-run sh "$here/run.sh" "$workload" "$units" work >&2
check >&2
cat /tmp/seconds
