#include "kernel/exec/identity.hh"

#include <linux/personality.h>
#include <linux/securebits.h>

#include "kernel/ptrace/tracing.hh"
#include "kernel/seccomp/filters.hh"

namespace {

struct Grant {
  CapabilitySet permitted = 0;
  bool is_effective = false;
};

// What the program would get as the effective user `user`, apart from the ambient set.
Result<Grant> grant_for(const Credentials& old, const Executable& file, u32 user) {
  const Capabilities& sets = old.capabilities;
  Grant grant;
  if (const std::optional<FileCapabilities>& own = file.capabilities) [[unlikely]] {
    grant = {(sets.bounding & own->permitted) | (sets.inheritable & own->inheritable),
             own->are_effective};
    if (grant.is_effective && own->permitted & ~grant.permitted) return Error(EPERM);
    if (old.user.real != 0) return grant;  // even if it is set-user-ID root
  }
  if (old.secure_bits & SECBIT_NOROOT || (old.user.real != 0 && user != 0)) return grant;
  return Grant{sets.bounding | sets.inheritable, grant.is_effective || user == 0};
}

}  // namespace

Result<ProgramIdentity> identity_for(const Task& task, const Executable& file) {
  const Credentials& old = task.credentials();
  bool sets_ids = (file.set_user || file.set_group) && !forgoes_new_privileges(task);
  u32 user = old.user.effective, group = old.group.effective;
  if (sets_ids) user = file.set_user.value_or(user), group = file.set_group.value_or(group);

  Grant grant = TRY(grant_for(old, file, user));
  bool is_set_id = user != old.user.real || group != old.group.real;
  bool gains = grant.permitted & ~old.capabilities.permitted;
  u32 personality = sets_ids || gains ? u32{PER_LINUX} : old.personality;
  bool is_raised = is_set_id || gains;
  if (is_raised && (forgoes_new_privileges(task) || has_unprivileged_tracer(task))) {
    user = old.user.real, group = old.group.real;
    grant.permitted &= old.capabilities.permitted;
    gains = is_raised = false;
  }

  Capabilities sets = old.capabilities;
  if (is_set_id || file.capabilities) sets.ambient = 0;
  sets.permitted = grant.permitted | sets.ambient;
  sets.effective = grant.is_effective ? sets.permitted : sets.ambient;
  bool is_secure =
      is_set_id || (old.user.real != 0 && (grant.is_effective || sets.permitted != sets.ambient));
  bool is_private = is_set_id || gains || old.is_set_id();

  Credentials::Ids users = {old.user.real, user, user, user};
  Credentials::Ids groups = {old.group.real, group, group, group};
  if (users == old.user && groups == old.group && sets == old.capabilities &&
      personality == old.personality && !(old.secure_bits & SECBIT_KEEP_CAPS)) {
    return ProgramIdentity{task.identity.copy(), is_secure, is_private, is_raised};
  }
  Ref<Credentials> credentials = TRY(old.copy());
  credentials->user = users;
  credentials->group = groups;
  credentials->capabilities = sets;
  credentials->personality = personality;
  credentials->secure_bits &= ~SECBIT_KEEP_CAPS;
  return ProgramIdentity{std::move(credentials), is_secure, is_private, is_raised};
}
