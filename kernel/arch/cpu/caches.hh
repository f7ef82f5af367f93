// The processor's caches, as CPUID describes them. Every core is taken to have the same.
#pragma once

#include "kernel/lib/base.hh"

namespace cpu {

struct Cache {
  enum class Type : u8 { kData = 1, kInstruction, kUnified };
  static constexpr unsigned kWholeSocket = ~0U;

  u64 bytes() const { return u64{line_size} * partitions * ways * sets; }

  Type type;
  unsigned level;
  unsigned line_size, partitions, ways, sets;
  // Cores share it if their APIC IDs differ in only so many low bits.
  unsigned sharing_bits;
};

inline constexpr unsigned kMostCaches = 8;
// Nothing beyond the last.
std::optional<Cache> cache_at(unsigned index);

}  // namespace cpu
