// Periodic non-maskable interrupts, which alone can reach the kernel's own code.
//
// A timer of the chipset's sends them to the boot core, which passes them on to the cores that the
// watchdog or the profiler wants to see. A handler can come at any instruction, so it takes none of
// the kernel's locks, and it makes nothing of an NMI that nobody asked for.
#pragma once

#include "kernel/arch/cpu/trap.hh"

// As user mode and a halted core do.
inline bool takes_interrupts(const TrapFrame& frame) { return frame.rflags & 1 << 9; }

namespace nmi_timer {
// At the watchdog's rate.
void start();
// Zero goes back to that.
void set_rate(unsigned hertz);
}  // namespace nmi_timer

namespace watchdog {
// Reads the boot options. False if they turn it off.
bool start();
bool suspects(unsigned core);
void examine(const TrapFrame& frame);
}  // namespace watchdog

namespace profiler {
bool wants(unsigned core);
void sample(const TrapFrame& frame);
}  // namespace profiler
