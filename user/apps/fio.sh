# fio overwrites each page of a file once, in random order, with an fsync after every 32.

job() {
  fio --name=job --filename=data --size=$((4 * units))k --bs=4k --rw=randwrite --ioengine=psync \
    --invalidate=0 --fsync=32 --end_fsync=1 --verify=crc32c --verify_state_save=0 "$@" >report
}

prepare() {
  dd if=/dev/zero of=data bs=4k count="$units" status=none
}

work() {
  job --do_verify=0
}

check() {
  grep -q "issued rwts: total=0,$units," report || fail "$(cat report)"
  job --verify_only
}
