// prctl and personality: small attributes of the calling thread and its process.
#include <linux/personality.h>
#include <linux/prctl.h>
#include <linux/securebits.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/process/capability_calls.hh"
#include "kernel/process/priority.hh"
#include "kernel/seccomp/filters.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

Result<long> set_name(Task& task, UserString given) {
  decltype(task.name) name;
  size_t length = 0;
  while (length < name.size() - 1 && (name[length] = TRY((given + length).load()))) length++;
  rename_task(task, {name.data(), length});
  return 0;
}

}  // namespace

REPEATABLE_SYSCALL(prctl, int option, u64 argument, u64 third, u64 fourth, u64 fifth) {
  Process& process = task.process();
  AddressSpace::Image& image = task.space().image;
  bool has_more = third || fourth || fifth;
  switch (option) {
    case PR_SET_NAME: return set_name(task, UserString(argument));
    case PR_GET_NAME: return zero_or_error(UserOut<decltype(task.name)>(argument).store(task.name));

    case PR_SET_PDEATHSIG:
      if (argument > kLastSignal) return Error(EINVAL);
      task.signals.parent_death_signal.store(argument);
      process.signals.watches_parent.store(true);  // pairs with move_child()
      return 0;
    case PR_GET_PDEATHSIG:
      return zero_or_error(UserOut<int>(argument).store(task.signals.parent_death_signal));

    case PR_SET_CHILD_SUBREAPER: process.adopts_orphans.store(argument != 0); return 0;
    case PR_GET_CHILD_SUBREAPER:
      return zero_or_error(UserOut<int>(argument).store(process.adopts_orphans));

    case PR_SET_DUMPABLE:
      if (argument > 1) return Error(EINVAL);
      image.dumpable = argument;
      return 0;
    case PR_GET_DUMPABLE: return image.dumpable;

    case PR_SET_NO_NEW_PRIVS:
      return argument != 1 || has_more ? Error(EINVAL) : forgo_new_privileges(task);
    case PR_GET_NO_NEW_PRIVS:
      if (argument || has_more) return Error(EINVAL);
      return forgoes_new_privileges(task);

    case PR_SET_TIMERSLACK: set_timer_slack(task, argument); return 0;
    case PR_GET_TIMERSLACK: return task.timer_slack;

    // No mapping gets huge pages, so the wish needs only to be remembered.
    case PR_SET_THP_DISABLE:
      if (has_more) return Error(EINVAL);
      image.refuses_huge_pages = argument;
      return 0;
    case PR_GET_THP_DISABLE:
      if (argument || has_more) return Error(EINVAL);
      return image.refuses_huge_pages;

    case PR_GET_TIMING: return PR_TIMING_STATISTICAL;
    case PR_SET_TIMING: return argument == PR_TIMING_STATISTICAL ? Result<long>(0) : Error(EINVAL);
    case PR_GET_TSC: return zero_or_error(UserOut<int>(argument).store(PR_TSC_ENABLE));
    case PR_SET_TSC:
      if (argument == PR_TSC_SIGSEGV) return UNIMPLEMENTED(EINVAL, "prctl", "faulting on RDTSC");
      return argument == PR_TSC_ENABLE ? Result<long>(0) : Error(EINVAL);

    case PR_GET_TID_ADDRESS:
      return zero_or_error(UserOut<u64>(argument).store(task.clear_child_tid));

    case PR_CAPBSET_READ: return read_bounding_set(task, argument);
    case PR_CAPBSET_DROP: return drop_from_bounding_set(task, argument);
    case PR_GET_KEEPCAPS: return (task.credentials().secure_bits & SECBIT_KEEP_CAPS) != 0;
    case PR_SET_KEEPCAPS: return keep_capabilities(task, argument);
    case PR_GET_SECUREBITS: return task.credentials().secure_bits;
    case PR_SET_SECUREBITS: return set_secure_bits(task, argument);
    case PR_CAP_AMBIENT:
      return fourth || fifth ? Error(EINVAL) : control_ambient_set(task, argument, third);

    case PR_GET_SECCOMP: return seccomp_mode_of(task);
    case PR_SET_SECCOMP: return set_seccomp_mode(task, argument, third);

    // Libraries label their memory for debuggers, and expect that the kernel may refuse.
    case PR_SET_VMA: return Error(EINVAL);
    default: return UNIMPLEMENTED(EINVAL, "prctl", "options of prctl");
  }
}

REPEATABLE_SYSCALL(personality, unsigned wanted) {
  constexpr unsigned kQuery = ~0U;
  unsigned old = task.credentials().personality;
  if (wanted == kQuery || wanted == old) return old;
  if (wanted & ~(ADDR_NO_RANDOMIZE | ABEL_PERSONALITY_ANYFD))
    return UNIMPLEMENTED(EINVAL, "personality",
                         "personalities other than PER_LINUX and ADDR_NO_RANDOMIZE");
  Ref<Credentials> identity = TRY(task.credentials().copy());
  identity->personality = wanted;
  task.identity = std::move(identity);
  task.fds().forget_next_free();
  return old;
}
