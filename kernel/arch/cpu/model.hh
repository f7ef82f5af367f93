// Which processor this is, and what has to be done about its faults.
#pragma once

#include "kernel/arch/cpu/cpu.hh"

namespace cpu {

inline constexpr Feature kHypervisor{1, &Leaf::ecx, 31};

// Both end in a null character.
std::array<char, 13> vendor();
std::array<char, 49> model_name();
unsigned family();

// Whether mwait can sleep through a write to the line that it watches.
bool monitor_misses_writes();

// For each core, as it starts.
void work_around_errata();

}  // namespace cpu
