// A mount namespace: a table of mounts of its own. A tree that a descriptor holds until it is
// attached is one too, which no task is in.
#pragma once

#include "fs/mount/table.hh"
#include "fs/names/context.hh"

class MountNamespace final : public Namespace, public SlabAllocated<MountNamespace> {
 public:
  // For a tree that is to be attached. Its table is empty.
  static Result<Ref<MountNamespace>> create_loose();
  // Copies the table of `original`, and moves the context's directories into the copy.
  static Result<Ref<Namespace>> copy(Namespace* original, FsContext& context);

  // These need the mutex. Null stands for the first namespace.
  static MountTable& table_of(const Namespace* owner);
  // Null unless the mount is in a loose tree.
  static Ref<MountNamespace> holding_loose(const Mount& mount);

 private:
  class Table;

  MountNamespace(bool is_loose) : Namespace(allocate_inode_number()), is_loose_(is_loose) {}
  static Result<Ref<MountNamespace>> create(bool is_loose);
  void expire() override;

  const bool is_loose_;
  Table* table_ = nullptr;  // which outlives it, until a worker has emptied it
};

// The table of a task with these credentials, for as long as this holds the mutex.
class [[nodiscard]] LockedMounts : Pinned {
 public:
  explicit LockedMounts(const Credentials& who)
      : owner_(who.namespaces[Namespace::kMount]), holding_(mount_mutex) {}
  MountTable& operator*() const { return MountNamespace::table_of(owner_.get()); }
  MountTable* operator->() const { return &**this; }

 private:
  Ref<Namespace> owner_;
  Holding<Mutex> holding_;
};
