#include "kernel/cred/credentials.hh"

#include <linux/securebits.h>

Credentials::Credentials(const Credentials& original)
    : Refcounted(Mode::kScalable),
      user(original.user),
      group(original.group),
      capabilities(original.capabilities),
      account(original.account),
      personality(original.personality),
      no_new_privileges(original.no_new_privileges),
      secure_bits(original.secure_bits),
      namespaces(original.namespaces) {
  expect_long_life();
}

[[gnu::flatten, gnu::noinline]] Result<Ref<Credentials>> Credentials::copy() const {
  auto copy = TRY(or_no_memory(Ref<Credentials>::adopt(new Credentials(*this))));
  if (extra_groups.size() != 0) [[unlikely]] {
    copy->extra_groups = TRY(HeapArray<u32>::create(extra_groups.size()));
    std::ranges::copy(extra_groups, copy->extra_groups.begin());
  }
  return copy;
}

void Credentials::set_user(Ids ids) {
  Ids old = std::exchange(user, ids);
  if (secure_bits & SECBIT_NO_SETUID_FIXUP) return;
  auto has_root = [](Ids each) { return each.real == 0 || each.effective == 0 || each.saved == 0; };
  if (has_root(old) && !has_root(ids)) {
    capabilities.ambient = 0;
    if (!(secure_bits & SECBIT_KEEP_CAPS)) capabilities.permitted = capabilities.effective = 0;
  }
  if ((old.effective == 0) != (ids.effective == 0))
    capabilities.effective = ids.effective == 0 ? capabilities.permitted : 0;
}

void Credentials::set_user_for_files(u32 id) {
  constexpr CapabilitySet kForFiles =
      capability_set(CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER, CAP_FSETID,
                     CAP_LINUX_IMMUTABLE, CAP_MKNOD, CAP_MAC_OVERRIDE);
  u32 old = std::exchange(user.fs, id);
  if (secure_bits & SECBIT_NO_SETUID_FIXUP || (old == 0) == (id == 0)) return;
  capabilities.effective &= ~kForFiles;
  if (id == 0) capabilities.effective |= capabilities.permitted & kForFiles;
}
