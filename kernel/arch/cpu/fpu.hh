// The floating-point and vector registers. While a task runs, its values are in the registers,
// so the rare kernel code that uses them saves and restores them. An area is fpu::size() bytes,
// aligned to 64.
#pragma once

#include "kernel/lib/base.hh"

namespace fpu {
inline constexpr size_t kMaxSize = 2752;  // with AVX-512
size_t size();
// The XSAVE feature mask, or zero on a processor that has only FXSAVE.
u64 features();

// Makes fresh memory fit to save in.
void prepare(void* area);
void save(void* area);
// May skip the registers that are in their initial state, and those that are as they were restored
// from this area. So the result is only good for restore().
void save_changes(void* area);
// Makes a restore of what save() wrote take the x87 and SSE registers, even if they were unused.
void mark_legacy_state_present(void* area);
void restore(const void* area);
// Makes any bytes safe to restore.
void sanitize(void* area);
// The state that a new program starts with.
const void* initial_state();

void enable_on_this_core();
}  // namespace fpu
