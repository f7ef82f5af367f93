#!/bin/sh
# Runs a command between `start` and `stop` on a file of /proc/abel, and then prints that file.
set -u

usage() {
  echo "Usage: kstat counters COMMAND [ARGUMENT]...       what each core did"
  echo "       kstat locks COMMAND [ARGUMENT]...          where cores waited; needs make STATS=1"
  echo "       kstat profile [-r HZ] COMMAND [ARGUMENT]...  samples, for 'abel flamegraph'"
  echo "The report covers the whole machine, and follows the command's own output."
}

fail() {
  echo "kstat: $1" >&2
  exit 2
}

case ${1:-} in
  counters | locks | profile) report=$1 && shift ;;
  -h | --help) usage && exit ;;
  *) usage >&2 && exit 2 ;;
esac
rate=
if [ "$report" = profile ] && [ "${1:-}" = -r ] && [ $# -gt 1 ]; then
  rate=$2 && shift 2
fi
[ $# -gt 0 ] || fail "no command to run"

file=/proc/abel/$report
[ -e "$file" ] || fail "this kernel is not Abel"
[ -w "$file" ] || fail "only root may do this"
if ! echo "start${rate:+ $rate}" 2>/dev/null >"$file"; then
  [ -z "$rate" ] || fail "the rate is 20 to 10000 samples a second, not $rate"
  [ "$report" != locks ] || fail "this kernel keeps no lock statistics: build it with make STATS=1"
  fail "there is too little memory"
fi
trap : INT # ends the command, but not the report
"$@"
status=$?
echo stop >"$file"
cat "$file"
exit $status
