// The instructions that act on the TLB. The host tests put a model of one in their place.
#pragma once

#include "kernel/arch/cpu/cpu.hh"

namespace cpu {

inline u64 read_cr3() {
  u64 value;
  asm volatile("mov %%cr3, %0" : "=r"(value));
  return value;
}
inline void write_cr3(u64 value) { asm volatile("mov %0, %%cr3" : : "r"(value) : "memory"); }

// Under the current tag. The cached ways to all other pages go too.
inline void invalidate_page(u64 address) {
  asm volatile("invlpg (%0)" : : "r"(address) : "memory");
}

// Turning global pages off empties the TLB, under every tag.
inline void invalidate_all() {
  constexpr u64 kGlobalPages = 1 << 7;
  u64 usual = read_cr4();
  write_cr4(usual & ~kGlobalPages);
  write_cr4(usual);
}

}  // namespace cpu
