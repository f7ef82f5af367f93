// Joining namespaces that exist: one that a descriptor stands for, or several of a process's.
#include "fs/mount/namespace.hh"
#include "fs/vfs/namespace_inode.hh"
#include "kernel/namespaces/namespaces.hh"
#include "kernel/process/pidfd.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"
#include "kernel/task/pid_namespace.hh"
#include "kernel/task/targets.hh"

namespace {

// Each of these two puts the namespaces in `own`, and returns their flags.
Result<u32> choose_one(const NamespaceInode& inode, u32 flags, Namespaces& own) {
  u32 flag = kNamespaceTypes[inode.kind].flag;
  if (flags && flags != flag) return Error(EINVAL);
  own[inode.kind] = inode.shown;
  return flag;
}

[[gnu::noinline]] Result<u32> choose_several(const Task& task, const ProcessFile& file, u32 flags,
                                             Namespaces& own) {
  if (!flags || flags & ~kNamespaceFlags) return Error(EINVAL);
  Borrowed<Task> target = TRY(file.process())->any_thread();
  if (!target) return Error(ESRCH);
  if (!may_inspect(task, *target, &Credentials::Ids::real)) return Error(EPERM);
  for (u8 kind = 0; kind < Namespace::kKinds; kind++) {
    if (!(flags & kNamespaceTypes[kind].flag)) continue;
    Namespace* theirs = namespace_of(*target, Namespace::Kind{kind});
    own[kind] = theirs ? Ref(*theirs) : nullptr;
  }
  return flags;
}

[[gnu::noinline]] Result<Ref<FsContext>> start_at_top(Task& task, const Credentials& who) {
  if (!who.can(CAP_SYS_CHROOT)) return Error(EPERM);
  task.process().threads.settle_references();
  if (!task.fs().unique()) return Error(EINVAL);
  LockedMounts table(who);
  DirectoryPath top = TRY(DirectoryPath::of(topmost(Path::root_of(*table->top()))));
  return make_ref<FsContext>(top, top, task.fs().umask());
}

}  // namespace

REPEATABLE_SYSCALL(setns, int fd, u32 flags) {
  File& file = *TRY(task.fds().get(fd));
  NamespaceInode* inode = NamespaceInode::of(file.inode());
  ProcessFile* process = file.as<ProcessFile>();
  if (!inode && !process) return Error(EINVAL);
  Ref<Credentials> who = TRY(task.credentials().copy());
  flags = TRY(inode ? choose_one(*inode, flags, who->namespaces)
                    : choose_several(task, *process, flags, who->namespaces));
  if (!who->can(CAP_SYS_ADMIN)) return Error(EPERM);
  if (!PidNamespace::is_within(PidNamespace::for_children(*who), task.process().pid_namespace))
    return Error(EINVAL);

  Ref<FsContext> context = flags & CLONE_NEWNS ? TRY(start_at_top(task, *who)) : nullptr;
  if (flags & CLONE_NEWIPC) TRY(unshare_hooks.try_call(task, CLONE_SYSVSEM));
  if (context) task.fs_context = std::move(context);
  task.identity = std::move(who);
  return 0;
}
