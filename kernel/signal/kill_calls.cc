// Calls that send signals.
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

bool same_session(const Process& a, const Process& b) {
  Borrowed<ProcessGroup> first = a.group(), second = b.group();
  return first && second && &first->session() == &second->session();
}

// `thread` is null if the signal is for the whole process.
Result<> check_permission(const Task& sender, Process& target, const Task* thread, int signal) {
  if (signal != 0 && !is_signal(signal)) return Error(EINVAL);
  if (&target == &sender.process() || sender.credentials().can(CAP_KILL)) return {};
  Credentials::Ids from = sender.credentials().user;
  Credentials::Ids to = thread ? thread->credentials().user : user_ids_of(target);
  for (u32 id : {from.real, from.effective}) {
    if (id == to.real || id == to.saved) return {};
  }
  if (signal == SIGCONT && same_session(sender.process(), target)) return {};
  return Error(EPERM);
}

// Whether Linux knows which fields a signal with this code has.
bool has_known_layout(const siginfo_t& info) {
  if (info.si_code <= 0) return info.si_code >= SI_DETHREAD || info.si_code == SI_ASYNCNL;
  int codes = NSIGPOLL;
  switch (info.si_signo) {
    case SIGILL: codes = NSIGILL; break;
    case SIGFPE: codes = NSIGFPE; break;
    case SIGSEGV: codes = NSIGSEGV; break;
    case SIGBUS: codes = NSIGBUS; break;
    case SIGSYS: codes = NSIGSYS; break;
  }
  return info.si_code <= codes || info.si_code == SI_KERNEL;
}

// `receiver` is the target or one of its threads.
Result<bool> post_from(const Task& sender, const Process& target, auto& receiver,
                       const siginfo_t& info) {
  if (target.pid_namespace != sender.process().pid_namespace) [[unlikely]]
    return post_signal(receiver, as_seen_by(target, sender, info));
  if (target.local_pid == 1 && signal_set(info.si_signo) & kUnblockable) return false;
  return post_signal(receiver, info);
}

Result<> send_to_process(const Task& sender, int pid, const siginfo_t& info) {
  Process& own = sender.process();
  Borrowed<Process> target = pid == own.local_pid ? &own : process_meant_by(sender, pid);
  if (!target) return Error(ESRCH);
  return send_as_user(sender, *target, info);
}

// With no group, it is for every process that the sender sees, but init and its own. It succeeds if
// any could be signalled.
[[gnu::noinline]] Result<> send_to_each(const Task& sender, std::optional<i64> group,
                                        const siginfo_t& info) {
  Result<> outcome = Error(ESRCH);
  broadcast_signal(group, info.si_signo, [&](Process& target) {
    if (!group && (id_seen_by(sender.process(), target.pid()) <= 1 || &target == &sender.process()))
      return false;
    Result<> sent = send_as_user(sender, target, info);
    if (!outcome) outcome = sent;
    return static_cast<bool>(sent);
  });
  return outcome;
}

}  // namespace

Result<> send_to_group(const Task& sender, i64 group, const siginfo_t& info) {
  return send_to_each(sender, group, info);
}

Result<> send_to_thread(const Task& sender, int pid, int tid, const siginfo_t& info) {
  if (tid <= 0) return Error(EINVAL);
  Borrowed<Task> target = find_task(tid);
  Borrowed<Process> process = target ? &target->process() : find_process(tid);
  if (!process || (pid != 0 && process->pid() != pid)) return Error(ESRCH);
  TRY(check_permission(sender, *process, target.get(), info.si_signo));
  // A first thread that has ended stays as a zombie, which signals do not affect.
  if (target && info.si_signo) TRY(post_from(sender, *process, *target, info));
  return {};
}

siginfo_t signal_from(const Task& sender, int signal, int code) {
  siginfo_t info = blank_signal(signal, code);
  info.si_pid = sender.process().local_pid;
  info.si_uid = sender.credentials().user.real;
  return info;
}

// What a program has written in a siginfo of its own making stays, unless the target cannot see it.
[[gnu::noinline]] siginfo_t as_seen_by(const Process& target, const Task& sender, siginfo_t info) {
  int seen = id_seen_by(target, sender.process().pid());
  bool is_from_kernel =
      info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_MESGQ;
  if (is_from_kernel || (seen == 0 && info.si_code < 0 && info.si_code != SI_TIMER))
    info.si_pid = seen;
  return info;
}

Result<siginfo_t> load_signal_info(UserIn<siginfo_t> from, std::optional<int> signal) {
  siginfo_t info = blank_signal(0, 0);
  UserIn<u8> bytes(from.address());
  TRY(bytes.read(reinterpret_cast<u8*>(&info), kInfoBytes));
  info.si_signo = signal.value_or(info.si_signo);
  if (has_known_layout(info)) return info;
  std::array<u8, sizeof info - kInfoBytes> rest;
  TRY((bytes + kInfoBytes).read(rest.data(), rest.size()));
  if (std::ranges::any_of(rest, std::identity())) return Error(E2BIG);
  return info;
}

Result<> check_origin(const Task& sender, const siginfo_t& info, int target) {
  bool poses = info.si_code >= 0 || info.si_code == SI_TKILL;
  return poses && target != sender.tid ? Error(EPERM) : Result<>();
}

Result<> send_as_user(const Task& sender, Process& target, const siginfo_t& info) {
  TRY(check_permission(sender, target, nullptr, info.si_signo));
  if (info.si_signo) TRY(post_from(sender, target, target, info));
  return {};
}

[[gnu::flatten]] SYSCALL(kill, int pid, int signal) {
  if (pid == task.process().local_pid && signal_own_process(task, signal)) return 0;
  siginfo_t info = signal_from(task, signal, SI_USER);
  if (pid > 0) return zero_or_error(send_to_process(task, pid, info));
  if (pid == -1) {
    Result<> sent = send_to_each(task, std::nullopt, info);
    return sent.error() == EPERM ? 0 : zero_or_error(sent);
  }
  i64 wanted = pid == 0 ? task.process().group()->id() : -i64{pid};
  if (pid < 0 && pid != INT32_MIN) wanted = id_from_caller(-pid);
  return zero_or_error(send_to_group(task, wanted, info));
}

[[gnu::flatten]] SYSCALL(tkill, int tid, int signal) {
  if (tid == task.local_tid && signal_own_thread(task, signal)) return 0;
  return zero_or_error(
      send_to_thread(task, 0, id_from_caller(tid), signal_from(task, signal, SI_TKILL)));
}

[[gnu::flatten]] SYSCALL(tgkill, int pid, int tid, int signal) {
  if (pid <= 0) return Error(EINVAL);
  if (tid == task.local_tid && pid == task.process().local_pid && signal_own_thread(task, signal))
    return 0;
  pid = id_from_caller(pid), tid = id_from_caller(tid);
  return zero_or_error(send_to_thread(task, pid, tid, signal_from(task, signal, SI_TKILL)));
}

SYSCALL(rt_sigqueueinfo, int pid, int signal, UserIn<siginfo_t> from) {
  siginfo_t info = TRY(load_signal_info(from, signal));
  TRY(check_origin(task, info, id_from_caller(pid)));
  return zero_or_error(send_to_process(task, pid, info));
}

SYSCALL(rt_tgsigqueueinfo, int pid, int tid, int signal, UserIn<siginfo_t> from) {
  siginfo_t info = TRY(load_signal_info(from, signal));
  if (pid <= 0 || tid <= 0) return Error(EINVAL);
  pid = id_from_caller(pid), tid = id_from_caller(tid);
  TRY(check_origin(task, info, tid));
  return zero_or_error(send_to_thread(task, pid, tid, info));
}
