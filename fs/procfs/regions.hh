// Walking another process's memory, one line of `maps` at a time. Every function here has safe
// points, and locks only a small range at once.
#pragma once

#include "fs/procfs/tree.hh"

namespace proc {

struct Region {
  Range range;
  Mapping mapping;
  Ref<PageSource> source;  // keeps the mapping's alive
  PathRef path;

  // The file that it maps, if any.
  Inode* inode() const { return path ? path.get().inode.get() : nullptr; }
  bool is_shmem() const { return inode() && inode()->superblock().traits.is_shmem; }
};

// "heap", "stack", or null for any other region.
const char* anonymous_name(const AddressSpace& space, const Region& region);

// The caller of these has a reference to the space.
std::optional<Region> next_region(AddressSpace& space, u64 from);

void for_each_region(AddressSpace& space, auto visit) {
  for (u64 page = kUserPages.first; std::optional<Region> region = next_region(space, page);) {
    page = region->range.end;
    visit(*region);
  }
}

}  // namespace proc
