// The parts of an inode that are made on first use.
#pragma once

#include "fs/attributes.hh"
#include "fs/locks.hh"

struct InodeExtras : SlabAllocated<InodeExtras> {
  LockTable locks;
  alignas(kCacheLine) Attributes attributes;
};
