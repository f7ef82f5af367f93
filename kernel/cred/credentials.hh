// Who a task is. Credentials never change: a task that changes identity gets a new object.
#pragma once

#include "kernel/cred/capabilities.hh"
#include "kernel/cred/namespace.hh"
#include "kernel/cred/user_account.hh"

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

  // These change IDs, and the capabilities that come and go with root's.
  void set_user(Ids ids);
  void set_user_for_files(u32 id);

  bool can(int capability) const { return capabilities.effective & capability_set(capability); }
  bool is_set_id() const { return user.effective != user.real || group.effective != group.real; }
  bool in_group(u32 id) const {
    return id == group.fs || std::ranges::binary_search(extra_groups, id);
  }

  // For a new task. Root's are not counted, since no limit binds them.
  TaskCharge charge_for_task() const { return user.real ? TaskCharge(*account) : TaskCharge(); }

  Ids user, group;
  Capabilities capabilities;
  HeapArray<u32> extra_groups;     // sorted
  Ref<UserAccount> account;        // of the real user
  u32 personality = 0;             // a set-ID program loses it
  bool no_new_privileges = false;  // exec grants nothing
  u8 secure_bits = 0;              // SECBIT_ flags, which take away what is special about root
  Namespaces namespaces;           // the PID namespace is that of its future children

 private:
  Credentials(const Credentials& original);  // without its extra groups
};
