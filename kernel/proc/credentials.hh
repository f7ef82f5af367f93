// Who a task is. Credentials never change: a task that changes identity gets a new object.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sync/refcache.hh"

class Credentials final : public Refcounted, public SlabAllocated<Credentials> {
 public:
  struct Ids {
    u32 real = 0, effective = 0, saved = 0;
  };

  Credentials() : Refcounted(Mode::kScalable) {}
  // A copy that the caller may edit before anyone else sees it.
  Result<Ref<Credentials>> copy() const;

  // There are no separate capabilities: root has them all.
  bool privileged() const { return user.effective == 0; }
  bool in_group(u32 id) const {
    return id == group.effective || std::ranges::find(extra_groups, id) != extra_groups.end();
  }

  Ids user, group;
  HeapArray<u32> extra_groups;
};
