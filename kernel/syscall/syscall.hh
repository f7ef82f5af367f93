// A system call is declared once, where it is written:
//
//   SYSCALL(dup2, int from, int to) { return task.fds().duplicate(from, to); }
//
// The handler is sys_dup2. It sees the caller as `task`, and returns a Result<long>. A parameter
// may be an integer or a user pointer.
//
// A common call is declared `[[gnu::flatten]] SYSCALL(...)`, which inlines all that it calls except
// what is marked noinline. That saves about a quarter of its instructions.
//
// A call is declared `REPEATABLE_SYSCALL(...)` if, when it fails for want of memory, it has done
// nothing that doing it again would show. It then gets a second try: see retry.hh.
//
// Any call is run again after it fails with ERESTARTWAIT, or with EFAULT because a page that it
// read was not loaded. So it looks up its paths and reads its arguments before it has any effect.
#pragma once

#include <abel/abi.h>
#include <asm/unistd.h>

#include "kernel/arch/mmu/user.hh"
#include "kernel/task/task.hh"

#define __NR_fstatx ABEL_SYS_fstatx
#define __NR_spawn ABEL_SYS_spawn
#define __NR_munmap_async ABEL_SYS_munmap_async

using SyscallEntry = long (*)(u64, u64, u64, u64, u64, u64);
bool register_syscall(unsigned number, SyscallEntry entry, const char* name, const char* parameters,
                      bool repeatable = false);
// At boot, when all are registered. `slow_entry` completes the frame and calls dispatch_syscall().
void start_syscalls(SyscallEntry slow_entry);
extern "C" long dispatch_syscall(const TrapFrame& frame);
long run_syscall(const TrapFrame& frame);
// Sends every call to `entry`, which may pass it on to run_syscall(). Null puts an end to that.
using Interceptor = long (*)(const TrapFrame&);
void intercept_syscalls(Interceptor entry);

// Only calls with lower numbers take a shortcut on this core. It is zero or the table's size.
extern "C" PerCore<u64> shortcut_limit;
// For a task on its way to user mode, whose next call must be looked at first. The call puts the
// limit back, and so does any other task's. So this task is left alerted, and comes here again
// whenever it has lost its core.
inline void withhold_shortcuts(Task& task) {
  shortcut_limit.set(0);
  task.alerted.store(true, relaxed);
}

struct SyscallDescription {
  const char* name;        // null if Linux has no such call either
  const char* parameters;  // as they were declared
  bool repeatable = false;
};
SyscallDescription describe_syscall(u64 number);

inline constexpr std::array kSyscallRegisters = {&TrapFrame::rdi, &TrapFrame::rsi, &TrapFrame::rdx,
                                                 &TrapFrame::r10, &TrapFrame::r8,  &TrapFrame::r9};

template <unsigned kNumber, auto kHandler>
[[gnu::always_inline]] inline long enter_syscall(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {
  const u64 words[] = {a, b, c, d, e, f};
  auto call = [&]<class... Parameters>(Result<long> (*)(Task&, Parameters...)) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return kHandler(current_task(), static_cast<Parameters>(words[kIndex])...);
    }(std::index_sequence_for<Parameters...>());
  };
  const bool may_fail = kSanitized && checker::begin_call(kNumber);
  Result<long> result = call(kHandler);
  if (kSanitized) checker::end_call(may_fail);
  if (result) return *result;
  if (result.error() >= ERESTARTSYS) request_attention();
  return -result.error();
}

#define SYSCALL(name, ...) DEFINE_SYSCALL(name, false, __VA_ARGS__)
#define REPEATABLE_SYSCALL(name, ...) DEFINE_SYSCALL(name, true, __VA_ARGS__)

#define DEFINE_SYSCALL(name, repeatable, ...)                                           \
  static long enter_sys_##name(u64, u64, u64, u64, u64, u64);                           \
  static Result<long> sys_##name(Task& __VA_OPT__(, ) __VA_ARGS__);                     \
  static long enter_sys_##name(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {              \
    return enter_syscall<__NR_##name, sys_##name>(a, b, c, d, e, f);                    \
  }                                                                                     \
  [[maybe_unused]] static const bool name##_is_registered =                             \
      register_syscall(__NR_##name, enter_sys_##name, #name, #__VA_ARGS__, repeatable); \
  static Result<long> sys_##name([[maybe_unused]] Task& task __VA_OPT__(, ) __VA_ARGS__)

// The result of a call that returns zero on success.
inline Result<long> zero_or_error(Result<> result) {
  TRY(result);
  return 0;
}
