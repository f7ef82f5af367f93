#include "kernel/ipc/sysv/object.hh"

namespace {
constexpr u32 kPermissionBits = 0777;
}

Result<> IpcObject::check_access(const Credentials& caller, u32 access) const {
  u32 user = caller.user.effective, granted = permissions_.mode;
  if (user == permissions_.uid || user == permissions_.cuid) {
    granted >>= 6;
  } else if (caller.in_group(permissions_.gid) || caller.in_group(permissions_.cgid)) {
    granted >>= 3;
  }
  if ((access & ~granted) && !caller.privileged()) return Error(EACCES);
  return {};
}

Result<> IpcObject::check_owner(const Credentials& caller) const {
  u32 user = caller.user.effective;
  if (user == permissions_.uid || user == permissions_.cuid || caller.privileged()) return {};
  return Error(EPERM);
}

Result<> IpcObject::change_owner(const Credentials& caller, const ipc64_perm& wanted) {
  TRY(check_owner(caller));
  if (wanted.uid == ~0U || wanted.gid == ~0U) return Error(EINVAL);
  permissions_.uid = wanted.uid;
  permissions_.gid = wanted.gid;
  permissions_.mode = wanted.mode & kPermissionBits;
  change_time_ = seconds_now();
  return {};
}

void IpcObject::print_name(TextSink& text, const ipc64_perm& shown) const {
  text.print("%10d %10d  %4o", shown.key, id_, shown.mode);
}

void IpcObject::print_owners(TextSink& text) const {
  text.print(" %5u %5u %5u %5u", permissions_.uid, permissions_.gid, permissions_.cuid,
             permissions_.cgid);
}

IpcObject* IpcDirectory::with_id(int id) const {
  IpcObject* object = id < 0 ? nullptr : at(id % kCapacity);
  return object && object->id_ == id ? object : nullptr;
}

Result<int> IpcDirectory::find_key(int key, int flags) const {
  for (int index = 0; key != IPC_PRIVATE && index < extent(); index++) {
    const IpcObject* object = at(index);
    if (!object || object->permissions_.key != key) continue;
    if ((flags & IPC_CREAT) && (flags & IPC_EXCL)) return Error(EEXIST);
    return object->id_;
  }
  return Error(ENOENT);
}

Result<int> IpcDirectory::insert(IpcObject& object, const Credentials& caller, int key, int flags) {
  int index =
      std::ranges::find_if(slots_, [](auto& slot) { return !slot.load(); }) - slots_.begin();
  if (index == kCapacity) return Error(ENOSPC);

  u32 user = caller.user.effective, group = caller.group.effective;
  object.permissions_ = {.key = key, .uid = user, .gid = group, .cuid = user, .cgid = group};
  object.permissions_.mode = flags & kPermissionBits;
  object.permissions_.seq = generation_;
  object.id_ = generation_++ * kCapacity + index;
  slots_[index].store(&object, release);
  extent_.store(std::max(extent(), index + 1), relaxed);
  return object.id_;
}

bool IpcDirectory::mark_removed(IpcObject& object) {
  Holding holding(lock_);
  object.permissions_.key = IPC_PRIVATE;
  return !object.removed_.exchange(true);
}

void IpcDirectory::erase(IpcObject& object) {
  if (with_id(object.id_) == &object) slots_[object.id_ % kCapacity].store(nullptr, release);
}
