#include "kernel/cred/credentials.hh"

Result<Ref<Credentials>> Credentials::copy() const {
  Ref<Credentials> copy = TRY(make_ref<Credentials>());
  if (extra_groups.size() != 0) {
    copy->extra_groups = TRY(HeapArray<u32>::create(extra_groups.size()));
    std::ranges::copy(extra_groups, copy->extra_groups.begin());
  }
  copy->user = user;
  copy->group = group;
  copy->no_new_privileges = no_new_privileges;
  copy->personality = personality;
  copy->account = account;
  return copy;
}

u64 Credentials::capabilities() const {
  constexpr u64 kForFiles = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH |
                            1 << CAP_FOWNER | 1 << CAP_FSETID | 1 << CAP_LINUX_IMMUTABLE |
                            1 << CAP_MKNOD | u64{1} << CAP_MAC_OVERRIDE;
  return (privileged() ? kAllCapabilities & ~kForFiles : 0) |
         (privileged_for_files() ? kForFiles : 0);
}
