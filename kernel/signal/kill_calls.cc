// Calls that send signals.
#include "kernel/proc/syscall.hh"
#include "kernel/proc/targets.hh"
#include "kernel/signal/routing.hh"

namespace {

// Linux keeps this much of a siginfo_t, which covers every field that has a meaning.
constexpr size_t kInfoBytes = 48;

bool same_session(const Process& a, const Process& b) {
  Borrowed<ProcessGroup> first = a.group(), second = b.group();
  return first && second && &first->session() == &second->session();
}

Result<> check_permission(const Task& sender, Process& target, int signal) {
  if (signal != 0 && !is_signal(signal)) return Error(EINVAL);
  if (&target == &sender.process() || sender.credentials().privileged()) return {};
  Credentials::Ids from = sender.credentials().user, to = user_ids_of(target);
  for (u32 id : {from.real, from.effective}) {
    if (id == to.real || id == to.saved) return {};
  }
  if (signal == SIGCONT && same_session(sender.process(), target)) return {};
  return Error(EPERM);
}

Result<> send_to_process(const Task& sender, int pid, const siginfo_t& info) {
  Borrowed<Process> target = find_process_or_owner(pid);
  if (!target) return Error(ESRCH);
  return send_as_user(sender, *target, info);
}

// Succeeds if any of the chosen processes could be signalled.
[[gnu::noinline]] Result<> send_to_each(const Task& sender, const siginfo_t& info, auto chosen) {
  Result<> outcome = Error(ESRCH);
  // A child can be born behind the search, and a fork bomb would grow back from it.
  for (int passes = info.si_signo == SIGKILL ? 3 : 1; passes > 0; passes--) {
    for_each_process([&](Process& target) {
      if (!chosen(target)) return;
      Result<> sent = send_as_user(sender, target, info);
      if (!outcome) outcome = sent;
    });
  }
  return outcome;
}

// A `pid` of zero stands for any.
Result<> send_to_thread(const Task& sender, int pid, int tid, const siginfo_t& info) {
  if (tid <= 0) return Error(EINVAL);
  Borrowed<Task> target = find_task(tid);
  Borrowed<Process> process = find_process_or_owner(tid);
  if (!process || (pid != 0 && process->pid() != pid)) return Error(ESRCH);
  TRY(check_permission(sender, *process, info.si_signo));
  // A first thread that has ended lingers as a zombie, which signals do not affect.
  if (target && info.si_signo) TRY(post_signal(*target, info, process->limit(RLIMIT_SIGPENDING)));
  return {};
}

}  // namespace

siginfo_t signal_from(const Task& sender, int signal, int code) {
  siginfo_t info = blank_signal(signal, code);
  info.si_pid = sender.process().pid();
  info.si_uid = sender.credentials().user.real;
  return info;
}

Result<siginfo_t> load_signal_info(const Task& sender, UserIn<siginfo_t> from, int signal,
                                   int target) {
  siginfo_t info = blank_signal(0, 0);
  TRY(UserIn<u8>(from.address()).read(reinterpret_cast<u8*>(&info), kInfoBytes));
  if ((info.si_code >= 0 || info.si_code == SI_TKILL) && target != sender.tid) return Error(EPERM);
  info.si_signo = signal;
  return info;
}

Result<> send_as_user(const Task& sender, Process& target, const siginfo_t& info) {
  TRY(check_permission(sender, target, info.si_signo));
  if (info.si_signo) TRY(post_signal(target, info, target.limit(RLIMIT_SIGPENDING)));
  return {};
}

[[gnu::flatten]] SYSCALL(kill, int pid, int signal) {
  siginfo_t info = signal_from(task, signal, SI_USER);
  if (pid > 0) return zero_or_error(send_to_process(task, pid, info));
  if (pid == -1) {
    auto is_other = [&](Process& other) { return other.pid() != 1 && &other != &task.process(); };
    Result<> sent = send_to_each(task, info, is_other);
    return sent.error() == EPERM ? 0 : zero_or_error(sent);
  }
  i64 wanted = pid == 0 ? task.process().group()->id() : -i64{pid};
  return zero_or_error(send_to_each(task, info, [&](Process& other) {
    Borrowed<ProcessGroup> group = other.group();
    return group && group->id() == wanted;
  }));
}

[[gnu::flatten]] SYSCALL(tkill, int tid, int signal) {
  return zero_or_error(send_to_thread(task, 0, tid, signal_from(task, signal, SI_TKILL)));
}

[[gnu::flatten]] SYSCALL(tgkill, int pid, int tid, int signal) {
  if (pid <= 0) return Error(EINVAL);
  return zero_or_error(send_to_thread(task, pid, tid, signal_from(task, signal, SI_TKILL)));
}

SYSCALL(rt_sigqueueinfo, int pid, int signal, UserIn<siginfo_t> info) {
  return zero_or_error(send_to_process(task, pid, TRY(load_signal_info(task, info, signal, pid))));
}

SYSCALL(rt_tgsigqueueinfo, int pid, int tid, int signal, UserIn<siginfo_t> from) {
  if (pid <= 0 || tid <= 0) return Error(EINVAL);
  siginfo_t info = TRY(load_signal_info(task, from, signal, tid));
  return zero_or_error(send_to_thread(task, pid, tid, info));
}
