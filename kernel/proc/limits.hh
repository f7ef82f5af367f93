// Resource limits.
#pragma once

#include "kernel/proc/process.hh"

// Not even root can raise RLIMIT_NOFILE above this.
inline constexpr u64 kMostDescriptors = 1 << 20;

// For init, from which every other process inherits them.
void set_default_limits(Process& process);
