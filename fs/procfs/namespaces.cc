// /proc/PID/ns.
#include "kernel/namespaces/namespaces.hh"
#include "fs/procfs/files.hh"
#include "fs/vfs/namespace_inode.hh"
#include "kernel/task/pid_namespace.hh"

namespace proc {
namespace {

template <Namespace::Kind kKind>
constexpr Entry link_to() {
  return shortcut(kNamespaceTypes[kKind].name, [](const Subject& subject) {
    return NamespaceInode::path_to(kKind, namespace_of(*subject.task, kKind));
  });
}

// Nothing can join a namespace before its init has started.
Result<Path> namespace_for_children(const Subject& subject) {
  PidNamespace* shown = PidNamespace::for_children(*subject.credentials());
  if (shown && !shown->has_had_init()) return Error(ENOENT);
  return NamespaceInode::path_to(Namespace::kPid, shown);
}

}  // namespace

constinit const std::array<Entry, 5> kNamespaceLinks = {
    link_to<Namespace::kUts>(),   link_to<Namespace::kIpc>(),
    link_to<Namespace::kPid>(),   shortcut("pid_for_children", namespace_for_children),
    link_to<Namespace::kMount>(),
};

}  // namespace proc
