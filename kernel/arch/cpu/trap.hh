// Entering and leaving the kernel.
//
// The kernel runs with interrupts off. They arrive only in user mode, in the idle loop and at
// yield points, which are all safe points, so a handler may take locks and wake tasks.
#pragma once

#include "kernel/arch/cpu/core.hh"

// The registers of interrupted code, as entry.S pushes them. While a system call that took a
// shortcut runs, those before r9 are missing.
struct TrapFrame {
  u64 r15, r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi;
  u64 vector;  // kSyscallVector for a system call
  u64 code;    // the processor's error code, or the system call's number
  u64 rip, cs, rflags, rsp, ss;

  bool from_user() const { return cs & 3; }
};

inline constexpr u64 kDivideVector = 0, kDebugVector = 1, kNmiVector = 2, kBreakpointVector = 3,
                     kInvalidOpcodeVector = 6, kDoubleFaultVector = 8, kPageFaultVector = 14,
                     kX87Vector = 16, kAlignmentVector = 17, kMachineCheckVector = 18,
                     kSimdVector = 19, kFirstDeviceVector = 48, kTimerVector = 240,
                     kShootdownVector = 241, kWakeVector = 242, kQueueVector = 243,
                     kSpuriousVector = 255, kSyscallVector = 256;

extern "C" PerCore<bool> attention_needed;

// Sends this core's return to user mode the slow way, through before_user_return(), after which
// every register is reloaded from the frame. A call that changes its frame must ask for this.
inline void request_attention() { attention_needed.set(true); }

inline constexpr u64 kFaultOnWrite = 2, kFaultOnFetch = 16;  // in a page fault's error code
