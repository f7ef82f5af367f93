// Calls that change a file's permissions, owner, times or size.
#include "fs/calls/inode_calls.hh"

#include <linux/falloc.h>
#include <linux/utime.h>

#include "fs/calls/user_path.hh"
#include "fs/vfs/anonymous_inode.hh"
#include "fs/vfs/inode_extras.hh"
#include "fs/vfs/notices.hh"
#include "fs/vfs/regular_file.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/time/units.hh"

#ifndef __NR_fchmodat2
#define __NR_fchmodat2 452  // it is newer than the headers
#endif

namespace {

// Linux does not export these.
constexpr long kTimeNow = (1 << 30) - 1, kTimeOmit = (1 << 30) - 2;
using Times = std::array<timespec, 2>;  // of access, and of modification
constexpr Times kBothNow = {{{0, kTimeNow}, {0, kTimeNow}}};

constexpr u32 kUnchanged = -1;

[[gnu::noinline]] Result<Inode*> anonymous_inode_of(File& file) {
  if (file.file_type().has_fixed_attributes) return Error(EPERM);
  return file.make_inode();
}

// The inode that keeps the attributes of the one that was found.
Result<Inode*> inode_to_change(const Path& found) {
  TRY(found.mount->check_writable());
  if (ProxyInode* proxy = found.inode->as_proxy()) [[unlikely]]
    return anonymous_inode_of(proxy->file());
  return found.inode.get();
}

// Likewise, but an inode that is made afresh at each lookup would forget a new mode or owner.
Result<Inode*> lasting_inode(const Path& found) {
  if (found.inode->superblock().traits.is_synthetic) return Error(EPERM);
  return inode_to_change(found);
}

// As Linux has it, a change of one time alone passes for a read or a write.
u32 events_for(const AttributeChange& change) {
  bool accessed = change.accessed != AttributeChange::kSameTime;
  bool modified = change.modified != AttributeChange::kSameTime;
  if (accessed != modified) return accessed ? IN_ACCESS : IN_MODIFY;
  return accessed || (change.permissions & change.user & change.group) != kUnchanged ? IN_ATTRIB
                                                                                     : 0;
}

[[gnu::noinline]] Result<long> change_marked(Inode& inode, Dentry& found, AttributeChange change) {
  bool only_touches =
      change.accessed == AttributeChange::kNow && change.modified == change.accessed;
  u32 events = events_for(change);
  if (events) TRY(inode.refuse_if(only_touches ? u8{Inode::kImmutable} : Inode::kRestricted));
  Dentry& name = &found.inode() == &inode ? found : inode.dentry;  // it may be a proxy's
  Ref<Refcounted> held(inode.holder_of(name));
  TRY(inode.superblock().change_attributes(inode, change));
  if (inode.has_mark(Inode::kAnnounced)) notices::announce(name, events);
  return 0;
}

[[gnu::always_inline]] inline Result<long> carry_out(Inode& inode, const Path& found,
                                                     AttributeChange change) {
  if (inode.marks()) [[unlikely]]
    return change_marked(inode, *found.dentry, AttributeChange(change));
  inode.apply(change);
  return 0;
}

Result<long> change_mode(const Credentials& who, const Path& found, u32 mode) {
  Inode& inode = *TRY(lasting_inode(found));
  if (inode.is_link()) return Error(EOPNOTSUPP);
  if (!inode.owned_by(who)) return Error(EPERM);
  if (RegularFile* file = inode.as_regular()) TRY(file->check_new_permissions(mode));
  if (!who.can(CAP_FSETID) && !who.in_group(inode.group())) mode &= ~S_ISGID;
  return carry_out(inode, found, {.permissions = mode & 07777});
}

Result<long> change_owner(const Credentials& who, const Path& found, u32 user, u32 group) {
  Inode& inode = *TRY(lasting_inode(found));
  bool may_give = who.can(CAP_CHOWN);
  if ((user != kUnchanged || group != kUnchanged) && !may_give && who.user.fs != inode.user())
    return Error(EPERM);
  AttributeChange change = {.user = user, .group = group};
  if (user == kUnchanged) user = inode.user();
  if (group == kUnchanged) group = inode.group();
  if (!may_give && (user != inode.user() || (group != inode.group() && !who.in_group(group))))
    return Error(EPERM);
  if (!inode.is_directory() && inode.mode() & (S_ISUID | S_ISGID)) {
    if (!inode.owned_by(who)) return Error(EPERM);
    TRY(inode.refuse_if(Inode::kRestricted));
    inode.drop_set_id_bits(who);
  }
  if (InodeExtras* extras = inode.extras(); extras && !inode.is_directory())
    extras->xattrs.drop_capabilities();
  return carry_out(inode, found, change);
}

// A time that does not fit becomes the nearest that does.
Timestamp to_timestamp(const timespec& time) {
  return time.tv_nsec == kTimeNow ? timestamp_now() : make_timestamp(time.tv_sec, time.tv_nsec);
}

[[gnu::cold, gnu::noinline]] Result<long> change_marked_times(Inode& inode, Dentry& found,
                                                              const Times& times) {
  auto wanted = [](const timespec& time) {
    if (time.tv_nsec == kTimeOmit) return AttributeChange::kSameTime;
    return time.tv_nsec == kTimeNow ? AttributeChange::kNow : to_timestamp(time);
  };
  return change_marked(inode, found, {.accessed = wanted(times[0]), .modified = wanted(times[1])});
}

Result<long> change_times(Task& task, int directory, UserString path, const Times& times,
                          int flags) {
  auto both_are = [&](long value) {
    return times[0].tv_nsec == value && times[1].tv_nsec == value;
  };
  if (both_are(kTimeOmit)) return 0;
  bool by_descriptor = !path && directory != AT_FDCWD;
  if (flags & ~(by_descriptor ? 0 : AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  Path found =
      TRY(by_descriptor ? path_of(task, directory) : path_at(task, directory, path, flags));
  for (auto [seconds, fraction] : times) {
    if (fraction != kTimeNow && fraction != kTimeOmit && (fraction < 0 || fraction >= kSecond)) {
      return Error(EINVAL);
    }
  }
  Inode& inode = *TRY(inode_to_change(found));
  if (!inode.owned_by(task.credentials())) {
    if (!both_are(kTimeNow)) return Error(EPERM);
    TRY(inode.permit(task.credentials(), kMayWrite));
  }
  if (inode.marks()) [[unlikely]]
    return change_marked_times(inode, *found.dentry, times);
  inode.counters.stamp(InodeCounters::kLinks, InodeCounters::kChanged);
  if (times[0].tv_nsec != kTimeOmit)
    inode.counters.set_time(InodeCounters::kAccessed, to_timestamp(times[0]));
  if (times[1].tv_nsec != kTimeOmit)
    inode.counters.set_time(InodeCounters::kChanged, to_timestamp(times[1]));
  return 0;
}

// The caller keeps the name.
[[gnu::noinline]] Result<long> resize_and_announce(Dentry& name, u64 size) {
  TRY(resize_file(name.inode(), size));
  if (name.inode().has_mark(Inode::kAnnounced)) notices::announce(name, IN_MODIFY);
  return 0;
}

// Whether any file system of Linux's takes it.
bool is_allocation_mode(int mode) {
  bool keeps_size = mode & FALLOC_FL_KEEP_SIZE;
  switch (mode & ~FALLOC_FL_KEEP_SIZE) {
    case 0:
    case FALLOC_FL_UNSHARE_RANGE:
    case FALLOC_FL_ZERO_RANGE: return true;
    case FALLOC_FL_PUNCH_HOLE: return keeps_size;
    case FALLOC_FL_COLLAPSE_RANGE:
    case FALLOC_FL_INSERT_RANGE: return !keeps_size;
  }
  return false;
}

}  // namespace

REPEATABLE_SYSCALL(fchmod, int fd, u32 mode) {
  return change_mode(task.credentials(), TRY(path_of(task, fd)), mode);
}
REPEATABLE_SYSCALL(fchmodat, int directory, UserString path, u32 mode) {
  return change_mode(task.credentials(), TRY(path_at(task, directory, path)), mode);
}
REPEATABLE_SYSCALL(fchmodat2, int directory, UserString path, u32 mode, int flags) {
  if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  return change_mode(task.credentials(), TRY(path_at(task, directory, path, flags)), mode);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(chmod, UserString path, u32 mode) {
  return sys_fchmodat(task, AT_FDCWD, path, mode);
}

REPEATABLE_SYSCALL(fchown, int fd, u32 user, u32 group) {
  return change_owner(task.credentials(), TRY(path_of(task, fd)), user, group);
}
REPEATABLE_SYSCALL(fchownat, int directory, UserString path, u32 user, u32 group, int flags) {
  if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  return change_owner(task.credentials(), TRY(path_at(task, directory, path, flags)), user, group);
}
REPEATABLE_SYSCALL(chown, UserString path, u32 user, u32 group) {
  return sys_fchownat(task, AT_FDCWD, path, user, group, 0);
}
REPEATABLE_SYSCALL(lchown, UserString path, u32 user, u32 group) {
  return sys_fchownat(task, AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(utimensat, int directory, UserString path, UserIn<Times> times,
                                    int flags) {
  return change_times(task, directory, path, times ? TRY(times.load()) : kBothNow, flags);
}
REPEATABLE_SYSCALL(futimesat, int directory, UserString path, UserIn<timeval> given) {
  Times times = kBothNow;
  for (size_t i = 0; given && i < times.size(); i++) {
    timeval time = TRY((given + i).load());
    if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Error(EINVAL);
    times[i] = {time.tv_sec, time.tv_usec * kMicrosecond};
  }
  return change_times(task, directory, path, times, 0);
}
REPEATABLE_SYSCALL(utimes, UserString path, UserIn<timeval> given) {
  return sys_futimesat(task, AT_FDCWD, path, given);
}
REPEATABLE_SYSCALL(utime, UserString path, UserIn<utimbuf> given) {
  if (!given) return change_times(task, AT_FDCWD, path, kBothNow, 0);
  utimbuf times = TRY(given.load());
  return change_times(task, AT_FDCWD, path, {{{times.actime, 0}, {times.modtime, 0}}}, 0);
}

REPEATABLE_SYSCALL(truncate, UserString path, i64 size) {
  if (size < 0) return Error(EINVAL);
  Path found = TRY(path_at(task, AT_FDCWD, path));
  Inode& inode = *found.inode;
  if (inode.type() != S_IFREG) return Error(inode.is_directory() ? EISDIR : EINVAL);
  TRY(found.permit(task.credentials(), kMayWrite));
  TRY(inode.refuse_if(Inode::kRestricted));
  Dentry& name = *found.dentry;
  WritingPath writing(found);
  if (RegularFile* file = inode.as_regular()) TRY(file->use_as_data());
  if (inode.has_mark(Inode::kLeased)) TRY(lease_break_hooks.try_call(inode, O_WRONLY));
  return resize_and_announce(name, size);
}

Result<long> truncate_file(Borrowed<File> file, i64 size) {
  if (size < 0) return Error(EINVAL);
  if (!file->inode() || file->inode()->type() != S_IFREG || !file->writable()) return Error(EINVAL);
  if (file->inode()->has_mark(Inode::kAnnounced | Inode::kRestricted)) {
    TRY(file->inode()->refuse_if(Inode::kRestricted));
    return resize_and_announce(*PathRef(*file->path()).get().dentry, size);
  }
  return zero_or_error(resize_file(*Ref<Inode>(*file->inode()), size));
}
[[gnu::flatten]] REPEATABLE_SYSCALL(ftruncate, int fd, i64 size) {
  return size < 0 ? Error(EINVAL) : truncate_file(TRY(task.fds().get(fd)), size);
}

Result<long> allocate_file(Borrowed<File> file, int mode, i64 offset, i64 length) {
  if (offset < 0 || length <= 0) return Error(EINVAL);
  if (!is_allocation_mode(mode)) return Error(EOPNOTSUPP);
  if (!file->writable()) return Error(EBADF);
  if (file->file_type().format == S_IFIFO) return Error(ESPIPE);
  u64 end = static_cast<u64>(offset) + length;
  if (!file->inode() || !file->inode()->has_mark(Inode::kAnnounced | Inode::kRestricted))
    return zero_or_error(file->allocate(mode, offset, end));

  bool only_adds = !(mode & ~FALLOC_FL_KEEP_SIZE);
  TRY(file->inode()->refuse_if(only_adds ? u8{Inode::kImmutable} : Inode::kRestricted));
  Ref<File> held = TRY(file->hold());
  TRY(held->allocate(mode, offset, end));
  return held->announce(IN_MODIFY), 0;
}
REPEATABLE_SYSCALL(fallocate, int fd, int mode, i64 offset, i64 length) {
  return allocate_file(TRY(task.fds().get(fd)), mode, offset, length);
}
