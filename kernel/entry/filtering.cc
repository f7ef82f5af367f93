#include "kernel/entry/filtering.hh"

#include <linux/audit.h>

#include "kernel/log/log.hh"
#include "kernel/process/exit.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/seccomp/filters.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"

namespace {

struct Verdict {
  // As a signed number, a harsher action is a lesser one.
  i32 rank() const { return static_cast<i32>(action()); }
  u32 action() const { return word & SECCOMP_RET_ACTION_FULL; }
  u16 data() const { return word & SECCOMP_RET_DATA; }

  u32 word = SECCOMP_RET_ALLOW;
  bool is_logged = false;
};

// The harshest wins, and of equals the newest.
Verdict judge(const Filters& filters, const TrapFrame& call) {
  Verdict harshest;
  for (const Ref<Filter>& filter : filters.newest_first) {
    Verdict verdict = {filter->judge(call), filter->logs};
    if (verdict.rank() < harshest.rank()) harshest = verdict;
  }
  return harshest;
}

// Abel's own calls would be a way round a filter that was written for Linux: spawn, for one that
// forbids execve. Where they fail, the C library falls back on Linux's. fstatx is the first.
bool is_extension(u64 number) { return number >= __NR_fstatx; }

siginfo_t describe(const TrapFrame& call, u16 data) {
  siginfo_t info = blank_signal(SIGSYS, SYS_SECCOMP);
  info.si_errno = data;
  info.si_call_addr = reinterpret_cast<void*>(call.rip);
  info.si_syscall = static_cast<int>(call.code);
  info.si_arch = AUDIT_ARCH_X86_64;
  return info;
}

void log_verdict(const Task& task, Verdict verdict) {
  log_info("%s[%d]: seccomp gave 0x%x for system call %lu", task.name.data(), task.tid,
           verdict.word, task.frame().code);
}

[[noreturn]] void kill(Task& task, Verdict verdict) {
  log_verdict(task, verdict);
  if (verdict.action() == SECCOMP_RET_KILL_THREAD && task.process().threads.lock()->count > 1)
    exit_thread(task, SIGSYS);
  core_dump_hooks.call(task, describe(task.frame(), verdict.data()));
  exit_process(task, SIGSYS);
}

void trap(Task& task, Verdict verdict) {
  if (task.effect_of(SIGSYS) == SignalEffect::kNone || blocks_or_ignores(task, SIGSYS)) {
    kill(task, verdict);
  }
  static_cast<void>(post_signal(task, describe(task.frame(), verdict.data())));
}

bool carry_out(Task& task, Verdict verdict, bool has_asked_tracer) {
  constexpr u16 kLastError = 4095;
  TrapFrame& frame = task.frame();
  auto give = [&](i64 result) { return frame.rax = result, false; };
  if (verdict.is_logged || verdict.action() == SECCOMP_RET_LOG) log_verdict(task, verdict);
  switch (verdict.action()) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG: return true;
    // The tracer may change the call, which is then judged afresh.
    case SECCOMP_RET_TRACE:
      return has_asked_tracer || (stop_for_filter(task, verdict.data()) &&
                                  carry_out(task, judge(*Filters::of(task), frame), true));
    case SECCOMP_RET_USER_NOTIF: return give(-ENOSYS);  // nothing can listen
    case SECCOMP_RET_ERRNO: return give(-std::min(verdict.data(), kLastError));
    case SECCOMP_RET_TRAP: return trap(task, verdict), give(frame.code);
    default: frame.rax = frame.code, kill(task, verdict);
  }
}

}  // namespace

bool is_plainly_allowed(const Task& task, const TrapFrame& frame) {
  if (task.signals.demands.load(relaxed) != Demand::kFiltered || is_extension(frame.code))
    return false;
  const Filters& filters = *Filters::of(task);
  for (const Ref<Filter>& filter : filters.newest_first) {
    if (filter->judge(frame) != SECCOMP_RET_ALLOW) return false;
  }
  return !filters.is_strict();
}

[[gnu::noinline]] bool obey_filters(Task& task) {
  constexpr std::array<u64, 4> kStrictlyAllowed = {__NR_read, __NR_write, __NR_exit,
                                                   __NR_rt_sigreturn};
  TrapFrame& frame = task.frame();
  if (has_suspended_filters(task)) return true;
  const Filters& filters = *Filters::of(task);
  if (filters.is_strict() && !std::ranges::count(kStrictlyAllowed, frame.code))
    exit_thread(task, SIGKILL);
  if (!carry_out(task, judge(filters, frame), false)) return false;
  if (is_extension(frame.code)) frame.rax = -ENOSYS;
  return !is_extension(frame.code);
}
