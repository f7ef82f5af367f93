// Hardware breakpoints and watchpoints: a thread's view of the debug registers.
//
// A context switch does nothing about them. A traced thread loads them on each return to user mode,
// and they stay in the core. If they then catch another thread, or the kernel, the trap turns them
// off and is otherwise ignored.
#pragma once

#include "kernel/arch/cpu/trap.hh"
#include "kernel/lib/result.hh"

class Watchpoints {
 public:
  static constexpr unsigned kRegisters = 8;

  u64 get(unsigned number) const;
  // EINVAL for a kernel address, or for one that does not suit its length.
  Result<> set(unsigned number, u64 value);

  void load() const {
    if (enabled_) load_registers();
  }
  // For a debug exception in user mode. Returns SIGTRAP's code, or zero if it is none of this
  // thread's business.
  int explain_trap(TrapFrame& frame);

 private:
  static constexpr unsigned kSlots = 4;

  unsigned condition(unsigned slot) const;
  Result<> check_and_enable();
  void load_registers() const;

  std::array<u64, kSlots> addresses_{};
  u64 control_ = 0, causes_ = 0;
  unsigned enabled_ = 0;  // a bit for each slot
};
