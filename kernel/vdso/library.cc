// The vDSO: a shared library that the kernel maps into every program, so that asking the time
// needs no system call. This file runs in user mode, and is linked apart from the kernel.
#include <asm/unistd.h>

#include "kernel/arch/cpu/layout.hh"
#include "kernel/time/units.hh"

namespace {

long ask_kernel(long number, auto first, auto second) {
  asm volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
  return number;
}

// The fence keeps the reading after any load that showed another thread's reading.
Nanoseconds ordered_now() {
  asm volatile("lfence" : : : "memory");
  return monotonic_now();
}

}  // namespace

extern "C" {

int __vdso_clock_gettime(int clock, timespec* out) {
  constexpr unsigned kLikeMonotonic =
      1 << CLOCK_MONOTONIC_RAW | 1 << CLOCK_MONOTONIC_COARSE | 1 << CLOCK_BOOTTIME;
  if (clock == CLOCK_MONOTONIC) [[likely]] {
    *out = to_timespec(ordered_now());
    return 0;
  }
  if (clock == CLOCK_REALTIME_COARSE) {
    Timestamp now = timestamp_now();
    *out = {seconds_of(now), nanoseconds_of(now)};
  } else if (clock == CLOCK_REALTIME) {
    *out = to_timespec(ordered_now() + wall_clock_offset());
  } else if (static_cast<unsigned>(clock) < MAX_CLOCKS && kLikeMonotonic >> clock & 1) {
    *out = to_timespec(ordered_now());
  } else {
    return ask_kernel(__NR_clock_gettime, clock, out);
  }
  return 0;
}

int __vdso_gettimeofday(timeval* out, timezone* zone) {
  if (zone || !out) return ask_kernel(__NR_gettimeofday, out, zone);
  *out = to_timeval(ordered_now() + wall_clock_offset());
  return 0;
}

long __vdso_time(long* out) {
  long now = seconds_of(timestamp_now());
  if (out) *out = now;
  return now;
}

int __vdso_getcpu(unsigned* core, unsigned* node) {
  if (node || !core) return ask_kernel(__NR_getcpu, core, node);
  asm volatile("lsl %1, %0" : "=r"(*core) : "r"(CORE_NUMBER_SELECTOR) : "cc");
  return 0;
}
}
