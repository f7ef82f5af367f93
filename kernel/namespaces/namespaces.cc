#include "kernel/namespaces/namespaces.hh"

#include "fs/mount/namespace.hh"
#include "kernel/namespaces/ipc.hh"
#include "kernel/namespaces/uts.hh"
#include "kernel/task/pid_namespace.hh"

[[gnu::noinline]] Result<Ref<Credentials>> with_new_namespaces(const Task& task, u64 flags,
                                                               FsContext& context) {
  const Credentials& old = task.credentials();
  if (!old.can(CAP_SYS_ADMIN)) return Error(EPERM);
  Ref<Credentials> changed = TRY(old.copy());
  Namespaces& own = changed->namespaces;
  if (flags & CLONE_NEWUTS)
    own[Namespace::kUts] = TRY(make_ref<UtsNamespace>(UtsNamespace::names_for(old).text));
  if (flags & CLONE_NEWIPC) own[Namespace::kIpc] = TRY(make_ref<IpcNamespace>());
  if (flags & CLONE_NEWPID) {
    PidNamespace* outer = task.process().pid_namespace;
    if (PidNamespace::for_children(old) != outer) return Error(EINVAL);
    own[Namespace::kPid] = TRY(PidNamespace::create(outer));
  }
  if (flags & CLONE_NEWNS)
    own[Namespace::kMount] = TRY(MountNamespace::copy(own[Namespace::kMount].get(), context));
  return changed;
}

Namespace* namespace_of(const Task& task, Namespace::Kind kind) {
  if (kind == Namespace::kPid) return task.process().pid_namespace;
  return task.identity.borrow()->namespaces[kind].get();
}
