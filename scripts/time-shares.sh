#!/bin/sh
# Times git and make in a shared clone of this checkout. Its arguments, such as --linux, go to
# `abel run`. Each command runs once untimed, so that QEMU has translated it, and then three times.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone --quiet --no-hardlinks . "$scratch/clone"
mkdir "$scratch/program"
echo 'int main(void) { return 0; }' >"$scratch/program/main.c"
for n in 1 2 3 4 5 6 7; do echo "int f$n(void) { return $n; }" >"$scratch/program/f$n.c"; done
echo 'main: f1.o f2.o f3.o f4.o f5.o f6.o f7.o' >"$scratch/program/Makefile"

# shellcheck disable=SC2016 # the guest expands these
${ABEL:-./abel} run "$@" --timeout 1800 --memory 2G --share "$scratch/clone" --share "$scratch/program" \
  --package git --package make --package gcc -- sh -ec '
  measure() {
    for run in 0 1 2 3; do
      rm -f program/*.o program/main
      time -f %e -o seconds "$@"
      [ $run = 0 ] || echo "$*: $(cat seconds) s"
    done
  }
  measure git -C clone status --short
  measure make -s -j2 -C program' </dev/null
