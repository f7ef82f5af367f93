// Who a task is. Credentials never change: a task that changes identity gets a new object.
#pragma once

#include <linux/capability.h>

#include "kernel/cred/user_account.hh"

inline constexpr u64 kAllCapabilities = (u64{2} << CAP_LAST_CAP) - 1;

class Credentials final : public Refcounted, public SlabAllocated<Credentials> {
 public:
  struct Ids {
    u32 real = 0, effective = 0, saved = 0;
    u32 fs = 0;  // for files: the effective one, unless setfsuid or setfsgid has changed it

    bool operator==(const Ids&) const = default;
  };

  Credentials() : Refcounted(Mode::kScalable) { expect_long_life(); }
  // A copy that the caller may edit before anyone else sees it.
  Result<Ref<Credentials>> copy() const;

  // There are no separate capabilities: root has them all.
  bool privileged() const { return user.effective == 0; }
  // Those that override the owners and modes of files go with the ID for files.
  bool privileged_for_files() const { return user.fs == 0; }
  u64 capabilities() const;
  u64 permitted_capabilities() const {
    return privileged() || user.real == 0 || user.saved == 0 ? kAllCapabilities : 0;
  }
  bool is_set_id() const { return user.effective != user.real || group.effective != group.real; }
  bool in_group(u32 id) const {
    return id == group.fs || std::ranges::binary_search(extra_groups, id);
  }

  // For a new task. Root's are not counted, since no limit binds them.
  TaskCharge charge_for_task() const { return user.real ? TaskCharge(*account) : TaskCharge(); }

  Ids user, group;
  HeapArray<u32> extra_groups;     // sorted
  Ref<UserAccount> account;        // of the real user
  u32 personality = 0;             // a set-ID program loses it
  bool no_new_privileges = false;  // exec ignores set-ID bits
};
