// The optional means of the processor that the kernel uses. Boot chooses them, once for all cores.
#pragma once

#include "kernel/lib/base.hh"

namespace cpu {

struct alignas(kCacheLine) Features {
  bool pcid;            // the TLB keeps several address spaces apart: see tlb.hh
  bool fsgsbase;        // programs and the kernel set the segment bases without an MSR
  bool xsaveopt;        // saving skips the vector registers that have not changed
  bool mwait;           // a write to memory wakes an idle core
  bool deadline_timer;  // the timer compares itself with the time-stamp counter
};
inline constinit Features in_use{};

}  // namespace cpu
