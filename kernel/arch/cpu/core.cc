#include "kernel/arch/cpu/core.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/flush_request.hh"
#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/lib/check.hh"

[[gnu::used]] std::array<u64, kMaxCores> core_offsets;
unsigned running_cores = 1;

extern "C" {
alignas(kCacheLine) [[gnu::used]] u64 image_displacement;
[[gnu::used]] PER_CORE PerCore<bool> attention_needed;
[[gnu::used]] PER_CORE EventCounts event_counts;
PER_CORE PerCore<unsigned> core_number;
}

[[gnu::noinline]] void relax() {
  __builtin_ia32_pause();
  if (kSanitized) checker::spinning();
  serve_shootdowns();
}
