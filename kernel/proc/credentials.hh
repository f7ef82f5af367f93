// Who a task is. Credentials never change: a task that changes identity gets a new object.
#pragma once

#include <linux/capability.h>

#include "kernel/mem/slab.hh"
#include "kernel/sync/refcache.hh"

inline constexpr u64 kAllCapabilities = (u64{2} << CAP_LAST_CAP) - 1;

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
  u64 capabilities() const { return privileged() ? kAllCapabilities : 0; }
  u64 permitted_capabilities() const {
    return privileged() || user.real == 0 || user.saved == 0 ? kAllCapabilities : 0;
  }
  bool is_set_id() const { return user.effective != user.real || group.effective != group.real; }
  bool in_group(u32 id) const {
    return id == group.effective || std::ranges::find(extra_groups, id) != extra_groups.end();
  }

  Ids user, group;
  HeapArray<u32> extra_groups;
  bool no_new_privileges = false;  // exec ignores set-ID bits
  bool dumpable = true;            // the same user may look into the process through /proc
};
