// Single instructions, and what CPUID says about the processor.
#pragma once

#include "kernel/arch/cpu/counters.hh"

namespace cpu {

struct Leaf {
  u32 eax, ebx, ecx, edx;
};
// All zeros for a leaf that the processor does not have.
Leaf identify(u32 leaf, u32 subleaf = 0);

// One bit of CPUID's output.
struct Feature {
  u32 leaf;
  u32 Leaf::* word;
  unsigned bit;
};
inline constexpr Feature kX2Apic{1, &Leaf::ecx, 21}, kXsave{1, &Leaf::ecx, 26},
    kSmep{7, &Leaf::ebx, 7}, kSmap{7, &Leaf::ebx, 20};
inline bool has(Feature feature) { return identify(feature.leaf).*feature.word >> feature.bit & 1; }

// The APIC ID that this core had at reset, which tells its place. Firmware may give it another.
inline u32 initial_apic_id() {
  Leaf topology = identify(0xb);
  return topology.ebx ? topology.edx : identify(1).ebx >> 24;
}

inline u64 read_msr(u32 number) {
  u32 low, high;
  asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(number));
  return u64{high} << 32 | low;
}
inline void write_msr(u32 number, u64 value) {
  asm volatile("wrmsr" : : "c"(number), "a"(value), "d"(value >> 32) : "memory");
  count_event(Event::kMsrWrite);
}
inline constexpr u32 kFsBaseMsr = 0xc0000100, kGsBaseMsr = 0xc0000101, kOtherGsBaseMsr = 0xc0000102;

template <class T>
T read_port(u16 port) {
  T value;
  asm volatile("in %1, %0" : "=a"(value) : "Nd"(port));
  return value;
}
template <class T>
void write_port(u16 port, std::type_identity_t<T> value) {
  asm volatile("out %0, %1" : : "a"(value), "Nd"(port));
}

inline u64 read_cr4() {
  u64 value;
  asm volatile("mov %%cr4, %0" : "=r"(value));
  return value;
}
inline void write_cr4(u64 value) { asm volatile("mov %0, %%cr4" : : "r"(value) : "memory"); }
inline void set_cr4_bits(u64 bits) { write_cr4(read_cr4() | bits); }

inline u64 timestamp() { return __builtin_ia32_rdtsc(); }

// An interrupt can arrive only after the instruction that follows sti.
inline void take_interrupts() { asm volatile("sti; nop; cli" : : : "memory"); }
inline void wait_for_interrupt() { asm volatile("sti; hlt; cli" : : : "memory"); }

// The second rests until that cache line is written or an interrupt is pending, and takes none.
inline void monitor(const void* address) {
  asm volatile("monitor" : : "a"(address), "c"(0), "d"(0) : "memory");
}
inline void wait_for_write() { asm volatile("mwait" : : "a"(0), "c"(1) : "memory"); }

[[noreturn]] inline void halt() {
  for (;;) asm volatile("cli; hlt");
}

}  // namespace cpu
