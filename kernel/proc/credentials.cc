#include "kernel/proc/credentials.hh"

Result<Ref<Credentials>> Credentials::copy() const {
  Ref<Credentials> copy = TRY(make_ref<Credentials>());
  if (extra_groups.size() != 0) {
    copy->extra_groups = TRY(HeapArray<u32>::create(extra_groups.size()));
    std::ranges::copy(extra_groups, copy->extra_groups.begin());
  }
  copy->user = user;
  copy->group = group;
  copy->no_new_privileges = no_new_privileges;
  copy->dumpable = dumpable;
  return copy;
}
