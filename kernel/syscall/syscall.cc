#include "kernel/syscall/syscall.hh"

#include <abel/check.h>

#include "kernel/log/log.hh"
#include "kernel/log/unimplemented.hh"

namespace {

struct CallName {
  unsigned number;
  const char* text;
};
constexpr CallName kNames[] = {
#include "syscall_names.inc"
};

// Numbers beyond the table share its last flag.
std::array<std::atomic<bool>, SYSCALL_TABLE_SIZE> reported;

// These copy or replace the caller's registers, so they need them all in the frame.
constexpr std::array<unsigned, 7> kWholeFrameCalls = {
    __NR_clone, __NR_clone3, __NR_fork, __NR_vfork, __NR_execve, __NR_execveat, __NR_rt_sigreturn};

std::array<SyscallEntry, SYSCALL_TABLE_SIZE> handlers;
constinit std::array<SyscallDescription, SYSCALL_TABLE_SIZE> descriptions{};
std::atomic<Interceptor> interceptor;
SyscallEntry no_shortcut;

long unknown_syscall(const TrapFrame& frame) {
  if (frame.code == ABEL_SYS_check) return -ENOSYS;  // how tests ask whether there are checkers
  std::atomic<bool>& flag = reported[std::min(frame.code, reported.size() - 1)];
  if (flag.load(relaxed) || flag.exchange(true)) return -ENOSYS;
  if (const char* name = describe_syscall(frame.code).name) {
    log_warning("unimplemented system call %s", name);
  } else {
    log_warning("unimplemented system call %lu", frame.code);
  }
  return -ENOSYS;
}

}  // namespace

extern "C" {

// What entry.S calls: the handler itself, or else a stub that goes on to dispatch_syscall().
alignas(kCacheLine) [[gnu::used]] std::array<SyscallEntry, SYSCALL_TABLE_SIZE> syscall_shortcuts;

[[gnu::used]] PER_CORE PerCore<u64> shortcut_limit;

[[gnu::used]] long dispatch_syscall(const TrapFrame& frame) {
  Interceptor first = interceptor.load(relaxed);
  return first ? first(frame) : run_syscall(frame);
}
}

namespace {

void choose_shortcut(unsigned number) {
  bool has_none = interceptor.load(relaxed) || !handlers[number] ||
                  std::ranges::count(kWholeFrameCalls, number) > 0;
  syscall_shortcuts[number] = has_none ? no_shortcut : handlers[number];
}

Result<long> count_refusals(Task&) { return count_unimplemented(); }

[[maybe_unused]] const bool registered = register_syscall(
    ABEL_SYS_refusals, enter_syscall<ABEL_SYS_refusals, count_refusals>, "refusals", "");

}  // namespace

bool register_syscall(unsigned number, SyscallEntry entry, const char* name, const char* parameters,
                      bool repeatable) {
  descriptions[number] = {name, parameters, repeatable};
  handlers[number] = entry;
  return true;
}

SyscallDescription describe_syscall(u64 number) {
  if (number < handlers.size() && handlers[number]) return descriptions[number];
  const CallName* name = std::ranges::find(kNames, number, &CallName::number);
  return {name == std::end(kNames) ? nullptr : name->text, ""};
}

long run_syscall(const TrapFrame& frame) {
  SyscallEntry handler = frame.code < handlers.size() ? handlers[frame.code] : nullptr;
  if (!handler) return unknown_syscall(frame);
  return handler(frame.rdi, frame.rsi, frame.rdx, frame.r10, frame.r8, frame.r9);
}

void intercept_syscalls(Interceptor entry) {
  interceptor.store(entry);
  for (unsigned number = 0; number < handlers.size(); number++) choose_shortcut(number);
}

void start_syscalls(SyscallEntry slow_entry) {
  no_shortcut = slow_entry;
  intercept_syscalls(nullptr);
}
