#include "kernel/ipc/sysv/object.hh"

Result<> IpcObject::check_access(const Credentials& caller, u32 access) const {
  Owners current = owners();
  u32 granted = current.mode;
  if (current.include(caller.user.effective)) {
    granted >>= 6;
  } else if (caller.in_group(current.group) || caller.in_group(current.creators_group)) {
    granted >>= 3;
  }
  if ((access & ~granted) && !caller.can(CAP_IPC_OWNER)) return Error(EACCES);
  return {};
}

Result<> IpcObject::check_owner(const Credentials& caller) const {
  if (owners().include(caller.user.effective) || caller.can(CAP_SYS_ADMIN)) return {};
  return Error(EPERM);
}

Result<> IpcObject::change_owner(const Credentials& caller, const ipc64_perm& wanted) {
  TRY(check_owner(caller));
  if (wanted.uid == ~0U || wanted.gid == ~0U) return Error(EINVAL);
  auto owners = owners_.lock();
  owners->user = wanted.uid, owners->group = wanted.gid;
  owners->mode = wanted.mode & kPermissionBits;
  note_change();
  return {};
}

ipc64_perm IpcObject::permissions() const {
  Owners current = owners();
  ipc64_perm shown;
  zero_bytes(&shown, sizeof shown);
  shown.key = removed() ? IPC_PRIVATE : key_;
  shown.uid = current.user, shown.gid = current.group;
  shown.cuid = current.creator, shown.cgid = current.creators_group;
  shown.mode = current.mode, shown.seq = id_ / kMostIpcObjects;
  return shown;
}

void IpcObject::print_name(TextSink& text, const ipc64_perm& shown) const {
  text.print("%10d %10d  %4o", shown.key, id_, shown.mode);
}

void IpcObject::print_owners(TextSink& text) const {
  Owners current = owners();
  text.print(" %5u %5u %5u %5u", current.user, current.group, current.creator,
             current.creators_group);
}
