// Cores, and variables of which each core has its own copy.
//
//   PER_CORE PerCore<Counters> counters;
//   counters->faults++;
//
// Kernel code is never preempted or interrupted, so a core uses its own copy without atomics.
// A task that sleeps may wake on another core: do not keep a reference across a sleep.
#pragma once

#include "kernel/lib/base.hh"

inline constexpr unsigned kMaxCores = 512;

// Every copy starts as zero bytes.
#define PER_CORE [[gnu::section(".percpu")]] constinit

// How far each core's variables lie from their link addresses. It is also the core's GS base.
extern std::array<u64, kMaxCores> core_offsets;
extern unsigned running_cores;

// Cores are numbered from zero, with no gaps.
inline unsigned core_count() { return running_cores; }

template <class T>
class PerCore {
 public:
  T& operator*() { return *operator->(); }
  T* operator->() {
    T* copy = &value_;
    asm volatile("add %%gs:core_offset(%%rip), %0" : "+r"(copy) : : "cc");
    return copy;
  }
  T& on(unsigned core) {
    u64 address = reinterpret_cast<u64>(&value_);
    asm("" : "+r"(address));  // or the compiler takes the result for value_ itself
    return *reinterpret_cast<T*>(address + core_offsets[core]);
  }

  // Single instructions, for a T that fits a register. They do not mix with * and ->.
  T get() const {
    T value;
    asm volatile("mov %%gs:%1, %0" : "=r"(value) : "m"(value_));
    return value;
  }
  void set(T value) { asm volatile("mov %1, %%gs:%0" : "=m"(value_) : "r"(value)); }
  void add(i64 delta)
    requires(sizeof(T) == sizeof delta)
  {
    asm volatile("addq %1, %%gs:%0" : "+m"(value_) : "er"(delta) : "cc");
  }

 private:
  T value_{};
};

extern "C" PerCore<unsigned> core_number;
inline unsigned this_core() { return core_number.get(); }

// The body of every spin loop. It serves TLB shootdowns, which cannot interrupt the kernel.
void relax();

class CoreSet {
 public:
  static CoreSet all() {
    CoreSet set;
    for (unsigned core = 0; core < core_count(); core++) set.add(core);
    return set;
  }
  void add(unsigned core) { words_[core / 64] |= u64{1} << core % 64; }
  bool contains(unsigned core) const { return words_[core / 64] >> core % 64 & 1; }
  void for_each(auto visit) const {
    for (unsigned word = 0; word * 64 < core_count(); word++) {
      for (unsigned bit : SetBits(words_[word])) visit(word * 64 + bit);
    }
  }

 private:
  std::array<u64, kMaxCores / 64> words_{};
};
