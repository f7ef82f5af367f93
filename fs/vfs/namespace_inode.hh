// The inode that stands for a namespace: what a link in /proc/PID/ns leads to. It keeps the
// namespace alive while it is open or mounted somewhere.
#pragma once

#include <linux/sched.h>

#include "fs/vfs/file.hh"

struct NamespaceType {
  const char* name;
  u32 flag;          // for clone, unshare and setns
  u64 first_number;  // Linux's, for the namespace that the machine starts with
};
// By Namespace::Kind.
inline constexpr std::array<NamespaceType, Namespace::kKinds> kNamespaceTypes = {{
    {"mnt", CLONE_NEWNS, 0xeffffff8},
    {"uts", CLONE_NEWUTS, 0xeffffffe},
    {"ipc", CLONE_NEWIPC, 0xefffffff},
    {"pid", CLONE_NEWPID, 0xeffffffc},
}};

class NamespaceInode final : public Inode, public SlabAllocated<NamespaceInode> {
 public:
  // Of a new one, which may be borrowed. Null stands for the first namespace of its kind.
  static Result<Path> path_to(Namespace::Kind kind, Namespace* shown);
  // Null unless the inode is one.
  static NamespaceInode* of(Inode* inode);

  NamespaceInode(const InodeAttributes& attributes, Namespace::Kind kind, Ref<Namespace> shown)
      : Inode(attributes), kind(kind), shown(std::move(shown)) {}
  Result<Ref<File>> open(int flags) override;
  void print_name(TextSink& text) const;

  const Namespace::Kind kind;
  const Ref<Namespace> shown;
};

// At boot.
Result<> start_namespace_inodes();
