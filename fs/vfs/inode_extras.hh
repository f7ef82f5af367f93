// The parts of an inode that are made on first use. Each core lists those that it has made, so that
// /proc can find every lock.
#pragma once

#include "fs/vfs/locks.hh"
#include "fs/vfs/xattrs.hh"
#include "kernel/sync/refcache.hh"

struct InodeExtras : SlabAllocated<InodeExtras> {
  explicit InodeExtras(Inode& inode);
  ~InodeExtras();
  // The next live inode on a core's list. The caller has a reference to `previous`, if there is
  // one.
  static Ref<Inode> next_inode(unsigned core, const Inode* previous);

  LockTable locks;
  alignas(kCacheLine) Xattrs xattrs;
  alignas(kCacheLine) ListLink<InodeExtras> link;

 private:
  Inode& inode_;
  const unsigned home_core_;
};
