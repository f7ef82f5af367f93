// Numbers for new inodes. Each core leases a run of them, and takes from the others' only when the
// disk has no more. A lease exists in memory alone.
#pragma once

#include "fs/ext4/disk/allocator.hh"

namespace ext4 {

class InodeNumbers : Pinned {
 public:
  explicit InodeNumbers(Allocator& allocator) : allocator_(allocator) {}
  Result<> start() {
    leases_ = TRY(HeapArray<Lease>::create(core_count()));
    return {};
  }

  // It does not sleep. EAGAIN if the allocator has to load a group first.
  Result<u32> take() {
    constexpr u64 kLeased = 32;
    if (auto own = leases_[this_core()].run.lock(); own->count == 0) {
      Result<Run> fresh = allocator_.take_loaded(kLeased);
      if (fresh.error() == EAGAIN) return Error(EAGAIN);
      *own = *fresh;
    }
    for (unsigned step = 0; step < leases_.size(); step++) {
      auto run = leases_[(this_core() + step) % leases_.size()].run.lock();
      if (run->count > 0) return run->count--, ++run->first;
    }
    return Error(ENOSPC);
  }

  u64 count_free() {
    u64 free = allocator_.count_free();
    for (Lease& lease : leases_) free += lease.run.lock()->count;
    return free;
  }

 private:
  struct alignas(kCacheLine) Lease {
    Guarded<Run> run;
  };
  Allocator& allocator_;
  HeapArray<Lease> leases_;
};

}  // namespace ext4
