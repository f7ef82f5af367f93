// Making threads and processes by copying the caller.
#include <asm/prctl.h>
#include <linux/sched.h>

#include "kernel/fork/task_builder.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/namespaces/namespaces.hh"
#include "kernel/process/pidfd.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/extensible.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"

namespace {

// Linux ignores CLONE_DETACHED.
constexpr u64 kSupported = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_PIDFD |
                           CLONE_VFORK | CLONE_PARENT | CLONE_THREAD | CLONE_SETTLS |
                           CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID |
                           CLONE_CLEAR_SIGHAND | CLONE_SYSVSEM | CLONE_DETACHED | CLONE_PTRACE |
                           CLONE_UNTRACED | CLONE_IO | kNamespaceFlags;

Error refuse_flags(u64 flags) {
  if (flags & (CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWCGROUP | CLONE_NEWTIME)) {
    return UNIMPLEMENTED(EINVAL, "clone clone3 unshare",
                         "namespaces for users, networks, control groups and time");
  }
  if (flags & CLONE_INTO_CGROUP) return UNIMPLEMENTED(EINVAL, "clone3", "control groups");
  return Error(EINVAL);
}

// As clone3 takes it, except that `stack` is the top.
using Request = clone_args;

Result<> check(const Task& task, const Request& request) {
  auto has = [&](u64 flag) { return (request.flags & flag) != 0; };
  if (has(~kSupported)) return refuse_flags(request.flags);
  if (has(CLONE_THREAD) && !has(CLONE_SIGHAND)) return Error(EINVAL);
  if (has(CLONE_SIGHAND) && (!has(CLONE_VM) || has(CLONE_CLEAR_SIGHAND))) return Error(EINVAL);
  if (has(CLONE_THREAD) && has(CLONE_PIDFD))
    return UNIMPLEMENTED(EINVAL, "clone clone3 pidfd_open", "descriptors for single threads");
  // A task that has never set its priority for I/O has none to share.
  if (has(CLONE_IO) && task.io_priority)
    return UNIMPLEMENTED(EINVAL, "clone clone3", "a priority for I/O shared between tasks");
  if (has(CLONE_PARENT) && task.process().local_pid == 1) return Error(EINVAL);
  if (has(CLONE_SETTLS) && request.tls >= USER_LIMIT) return Error(EPERM);
  return {};
}

[[gnu::noinline]] Result<> give_namespaces(TaskBuilder& child, Task& parent, u64 flags) {
  auto has = [&](u64 flag) { return (flags & flag) != 0; };
  if ((has(CLONE_NEWNS) && has(CLONE_FS)) || (has(CLONE_NEWIPC) && has(CLONE_SYSVSEM)) ||
      (has(CLONE_NEWPID) && has(CLONE_THREAD))) {
    return Error(EINVAL);
  }
  child->identity = TRY(with_new_namespaces(parent, flags, child->fs()));
  return has(CLONE_NEWPID) ? child.enter_pid_namespace(parent) : Result<>();
}

void copy_registers(Task& child, const Task& parent, const Request& request) {
  child.frame() = parent.frame();
  child.frame().rax = 0;
  if (request.stack) child.frame().rsp = request.stack;
  child.context.bases = parent.context.current_bases();
  if (request.flags & CLONE_SETTLS) child.context.bases.fs = request.tls;
  fpu::save(child.context.fpu_area());
}

Result<> give_resources(Task& child, Task& parent, u64 flags) {
  ThreadSet& threads = child.process().threads;
  if (flags & CLONE_FILES) parent.fds().share();
  child.fd_table = flags & CLONE_FILES ? threads.share(parent.fds()) : TRY(parent.fds().copy());
  child.fs_context = flags & CLONE_FS ? threads.share(parent.fs()) : TRY(parent.fs().copy());
  TRY(clone_hooks.try_call(parent, child, flags));
  if (flags & CLONE_VFORK) {
    child.vfork_done = TRY(make_ref<Completion>());
  } else if (flags & CLONE_VM) {
    TRY(parent.space().prepare_for_threads());
  }
  child.address_space =
      flags & CLONE_VM ? threads.share(parent.space()) : TRY(parent.space().fork());
  return {};
}

// A space that is not prepared for threads may be on one core only. So the parent does without it
// while it waits, and the child starts when the parent has left this core.
void run_until_exec(Task& child, Task& parent, const TracedChild& traced) {
  Ref<Completion> done = child.vfork_done;
  parent.lent_space.store(parent.address_space.get());
  Ref<AddressSpace> space = parent.address_space.exchange(nullptr);
  AtExit then([&] { parent.lent_space.store(nullptr); });  // a fence too, for membarrier
  start_thread(child, Placement::kBehindCaller);
  traced.report_start(parent);
  if (!done->wait()) {
    AddressSpace::deactivate();
    return request_attention();
  }
  parent.address_space = std::move(space);
  parent.space().activate();
  traced.report_vfork_done(parent);
}

// Either may now catch SIGCHLD for the other.
Result<> share_signal_actions(Process& child, Process& parent) {
  child.signals.watches_children = parent.signals.watches_children = true;
  return child.signals.actions.share(parent.signals.actions);
}

Result<long> clone(Task& parent, const Request& request) {
  TRY(check(parent, request));
  u64 flags = request.flags;
  bool is_thread = flags & CLONE_THREAD;

  TaskBuilder child;
  int exit_signal =
      flags & CLONE_PARENT ? parent.process().exit_signal : static_cast<int>(request.exit_signal);
  TRY(is_thread ? child.create_thread(parent) : child.create_process(parent, exit_signal));
  TRY(give_resources(child.task(), parent, flags));
  if (flags & kNamespaceFlags) TRY(give_namespaces(child, parent, flags));
  copy_registers(child.task(), parent, request);
  inherit_signals(child.task(), parent, (flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM);
  if (flags & CLONE_SIGHAND && !is_thread)
    TRY(share_signal_actions(child->process(), parent.process()));
  if (flags & CLONE_CLEAR_SIGHAND) child->process().signals.actions.reset_for_exec();
  if (!(flags & CLONE_VM)) child->sequences = parent.sequences;
  if (flags & CLONE_CHILD_SETTID) child->set_child_tid = request.child_tid;
  if (flags & CLONE_CHILD_CLEARTID) child->clear_child_tid = request.child_tid;

  TracedChild traced;
  if (parent.is_traced())
    TRY(traced.prepare(parent, child.task(), flags, static_cast<int>(request.exit_signal)));

  int tid = child->tid;
  if (flags & CLONE_PIDFD) {
    FdReservation slot = TRY(parent.fds().reserve(O_CLOEXEC));
    TRY(write_through(parent, [&] { return UserOut<int>(request.pidfd).store(slot.number()); }));
    slot.install(TRY(make_ref<ProcessFile>(child->process(), O_RDWR)));
  }
  // The child may read the word as soon as it runs.
  if (UserOut<int> place(request.parent_tid); flags & CLONE_PARENT_SETTID)
    static_cast<void>(write_through(parent, [&] { return place.store(tid); }));

  if (is_thread) {
    TRY(child.publish_thread(parent));
  } else {
    child.publish_process(&parent, flags & CLONE_PARENT);
  }
  traced.attach(parent);
  if (flags & CLONE_VFORK) {
    run_until_exec(child.task(), parent, traced);
  } else {
    start_thread(child.task(), is_thread ? Placement::kIdleCore : Placement::kThisCore);
    traced.report_start(parent);
  }
  return tid;
}

}  // namespace

REPEATABLE_SYSCALL(fork) { return clone(task, {.exit_signal = SIGCHLD}); }
REPEATABLE_SYSCALL(vfork) {
  return clone(task, {.flags = CLONE_VM | CLONE_VFORK, .exit_signal = SIGCHLD});
}

REPEATABLE_SYSCALL(clone, u32 flags, u64 stack, u64 parent_tid, u64 child_tid, u64 tls) {
  if (flags & CLONE_PIDFD && flags & (CLONE_PARENT_SETTID | CLONE_DETACHED)) return Error(EINVAL);
  return clone(task, {.flags = flags & ~CSIGNAL,
                      .pidfd = parent_tid,
                      .child_tid = child_tid,
                      .parent_tid = parent_tid,
                      .exit_signal = flags & CSIGNAL,
                      .stack = stack,
                      .tls = tls});
}

REPEATABLE_SYSCALL(clone3, UserIn<u8> bytes, size_t size) {
  if (size < CLONE_ARGS_SIZE_VER0) return Error(EINVAL);
  if (size > kPageSize) return Error(E2BIG);
  Request request{};
  TRY(read_extensible(request, bytes, size));
  if (request.set_tid || request.set_tid_size) return UNIMPLEMENTED(EINVAL, "clone3", "chosen IDs");
  if (request.flags & CLONE_DETACHED || request.exit_signal > kLastSignal) return Error(EINVAL);
  if (request.exit_signal && request.flags & (CLONE_THREAD | CLONE_PARENT)) return Error(EINVAL);
  if (!request.stack != !request.stack_size || !is_user_range(request.stack, request.stack_size)) {
    return Error(EINVAL);
  }
  request.stack += request.stack_size;
  return clone(task, request);
}

REPEATABLE_SYSCALL(unshare, u64 flags) {
  constexpr u64 kOnlyIfAlone = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
  if (flags & ~(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM | kOnlyIfAlone | kNamespaceFlags))
    return refuse_flags(flags);
  if (flags & CLONE_NEWNS) flags |= CLONE_FS;
  if (flags & CLONE_NEWIPC) flags |= CLONE_SYSVSEM;
  if (flags & kOnlyIfAlone && task.process().threads.lock()->count > 1) return Error(EINVAL);
  task.process().threads.settle_references();
  Ref<FdTable> fds = flags & CLONE_FILES && !task.fds().unique() ? TRY(task.fds().copy()) : nullptr;
  Ref<FsContext> context = flags & CLONE_FS ? TRY(task.fs().copy()) : nullptr;
  Ref<Credentials> identity =
      flags & kNamespaceFlags
          ? TRY(with_new_namespaces(task, flags, context ? *context : task.fs()))
          : nullptr;
  if (flags & (CLONE_SIGHAND | CLONE_VM)) TRY(task.process().signals.actions.unshare());
  TRY(unshare_hooks.try_call(task, flags));
  if (identity) task.identity = std::move(identity);
  if (context) task.fs_context = std::move(context);
  if (fds) task.fd_table = std::move(fds);
  return 0;
}

SYSCALL(set_tid_address, u64 address) {
  task.clear_child_tid = address;
  return task.local_tid;
}

SYSCALL(arch_prctl, int request, u64 address) {
  constexpr u64 kLegacyFeatures = 3;  // x87 and SSE
  Context::SegmentBases bases = task.context.current_bases();
  switch (request) {
    case ARCH_GET_FS: return zero_or_error(UserOut<u64>(address).store(bases.fs));
    case ARCH_GET_GS: return zero_or_error(UserOut<u64>(address).store(bases.gs));
    case ARCH_SET_FS:
    case ARCH_SET_GS:
      if (address >= USER_LIMIT) return Error(EPERM);
      (request == ARCH_SET_FS ? bases.fs : bases.gs) = address;
      task.context.set_current_bases(bases);
      return 0;
    case ARCH_GET_CPUID: return 1;
    case ARCH_SET_CPUID: return UNIMPLEMENTED(ENODEV, "arch_prctl", "faulting on CPUID");
    case ARCH_GET_XCOMP_SUPP:
    case ARCH_GET_XCOMP_PERM:
      return zero_or_error(UserOut<u64>(address).store(fpu::features() ?: kLegacyFeatures));
    case ARCH_MAP_VDSO_X32:
    case ARCH_MAP_VDSO_32:
    case ARCH_MAP_VDSO_64: return UNIMPLEMENTED(EINVAL, "arch_prctl", "mapping another vDSO");
    case ARCH_GET_XCOMP_GUEST_PERM:
    case ARCH_REQ_XCOMP_GUEST_PERM: return UNIMPLEMENTED(EINVAL, "arch_prctl", "virtual machines");
    case ARCH_REQ_XCOMP_PERM:
      return UNIMPLEMENTED(EOPNOTSUPP, "arch_prctl", "vector state that must be asked for");
    default: return Error(EINVAL);
  }
}
