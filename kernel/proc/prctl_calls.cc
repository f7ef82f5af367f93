// prctl and personality: small attributes of the calling thread and its process.
#include <linux/personality.h>
#include <linux/prctl.h>

#include "kernel/proc/lacking.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/proc/targets.hh"

namespace {

Result<long> set_flag(Task& task, bool Credentials::* flag, bool value) {
  if (task.credentials().*flag == value) return 0;
  Ref<Credentials> credentials = TRY(task.credentials().copy());
  (*credentials).*flag = value;
  task.identity = std::move(credentials);
  return 0;
}

Result<long> set_name(Task& task, UserString given) {
  decltype(task.name) name;
  Result<std::string_view> read = given.read_string(name);
  if (read.error() == ENAMETOOLONG) {
    TRY(given.read(name.data(), name.size()));
    read = std::string_view(name.data(), name.size());
  }
  rename_task(task, TRY(read));
  return 0;
}

Error refuse_capabilities() { return LACKING(EINVAL, "prctl", "capabilities apart from user IDs"); }

}  // namespace

SYSCALL(prctl, int option, u64 argument, u64 third, u64 fourth, u64 fifth) {
  Process& process = task.process();
  switch (option) {
    case PR_SET_NAME: return set_name(task, UserString(argument));
    case PR_GET_NAME: return zero_or_error(UserOut<decltype(task.name)>(argument).store(task.name));

    case PR_SET_PDEATHSIG:
      if (argument > kLastSignal) return Error(EINVAL);
      process.signals.parent_death_signal.store(argument);
      return 0;
    case PR_GET_PDEATHSIG:
      return zero_or_error(UserOut<int>(argument).store(process.signals.parent_death_signal));

    case PR_SET_CHILD_SUBREAPER: process.adopts_orphans.store(argument != 0); return 0;
    case PR_GET_CHILD_SUBREAPER:
      return zero_or_error(UserOut<int>(argument).store(process.adopts_orphans));

    case PR_SET_DUMPABLE:
      if (argument > 1) return Error(EINVAL);
      return set_flag(task, &Credentials::dumpable, argument);
    case PR_GET_DUMPABLE: return task.credentials().dumpable;

    case PR_SET_NO_NEW_PRIVS:
      if (argument != 1 || third || fourth || fifth) return Error(EINVAL);
      return set_flag(task, &Credentials::no_new_privileges, true);
    case PR_GET_NO_NEW_PRIVS: return task.credentials().no_new_privileges;

    case PR_GET_TID_ADDRESS:
      return zero_or_error(UserOut<u64>(argument).store(task.clear_child_tid));
    case PR_CAPBSET_READ: return argument <= CAP_LAST_CAP ? Result<long>(1) : Error(EINVAL);
    case PR_GET_KEEPCAPS:
    case PR_GET_SECUREBITS:
    case PR_GET_SECCOMP:
    // Slack permits a timer to be late, and Abel's use none.
    case PR_SET_TIMERSLACK: return 0;
    case PR_GET_TIMERSLACK: return 1;

    case PR_SET_SECCOMP: return LACKING(EINVAL, "prctl", "seccomp");
    case PR_SET_KEEPCAPS:
    case PR_SET_SECUREBITS: return argument == 0 ? Result<long>(0) : refuse_capabilities();
    case PR_CAPBSET_DROP: return refuse_capabilities();
    case PR_CAP_AMBIENT:  // the set is always empty
      if (argument == PR_CAP_AMBIENT_RAISE) return refuse_capabilities();
      if (argument == 0 || argument > PR_CAP_AMBIENT_CLEAR_ALL) return Error(EINVAL);
      return third <= CAP_LAST_CAP ? Result<long>(0) : Error(EINVAL);
    // Libraries label their memory for debuggers, and expect that the kernel may refuse.
    case PR_SET_VMA: return Error(EINVAL);
    default: return LACKING(EINVAL, "prctl", "options of prctl");
  }
}

SYSCALL(personality, unsigned wanted) {
  constexpr unsigned kQuery = ~0U;
  if (wanted != kQuery && wanted != PER_LINUX) {
    return LACKING(EINVAL, "personality", "personalities other than PER_LINUX");
  }
  return PER_LINUX;
}
