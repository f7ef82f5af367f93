// Which processor this is, and what has to be done about its faults.
#pragma once

#include "kernel/arch/cpu/cpu.hh"

namespace cpu {

inline constexpr Feature kHypervisor{1, &Leaf::ecx, 31};
inline constexpr u32 kFirstHypervisorLeaf = 0x4000'0000;
// The first of a hypervisor's leaves, or zero. One that also imitates another has its own further
// on.
u32 hypervisor_leaves(std::string_view signature);

// Both end in a null character.
std::array<char, 13> vendor();
std::array<char, 49> model_name();
unsigned family();

// Whether mwait can sleep through a write to the line that it watches.
bool monitor_misses_writes();

// For each core, as it starts.
void work_around_errata();

}  // namespace cpu
