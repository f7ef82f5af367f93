// Extended attributes, in the user, trusted and security namespaces, and access control lists.
#include <linux/xattr.h>

#include "fs/calls/user_path.hh"
#include "fs/vfs/changes.hh"
#include "fs/vfs/notices.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

using NameBuffer = std::array<char, XATTR_NAME_MAX + 1>;

Result<std::string_view> read_name(UserString string, NameBuffer& buffer) {
  Result<std::string_view> name = string.read_string(buffer);
  if (name.error() == ENAMETOOLONG || (name && name->empty())) return Error(ERANGE);
  return name;
}

// Checks that the task may read or write that attribute.
Result<> admit(Task& task, const Path& path, std::string_view name, u32 access) {
  if (access == kMayWrite) TRY(path.mount->check_writable());
  Inode& inode = *path.inode;
  if (access == kMayWrite) TRY(inode.refuse_if(Inode::kRestricted));

  const Credentials& who = task.credentials();
  Error refusal(access == kMayWrite ? EPERM : ENODATA);
  if (name.starts_with(XATTR_USER_PREFIX)) {
    if (inode.type() != S_IFREG && !inode.is_directory()) return refusal;
    bool sticky = inode.is_directory() && inode.mode() & S_ISVTX;
    if (access == kMayWrite && sticky && !inode.owned_by(who)) return refusal;
    TRY(inode.permit(who, access));
  } else if (name.starts_with(XATTR_TRUSTED_PREFIX)) {
    if (!who.can(CAP_SYS_ADMIN)) return refusal;
  } else if (name.starts_with(XATTR_SECURITY_PREFIX)) {
    int needed = name == XATTR_NAME_CAPS ? CAP_SETFCAP : CAP_SYS_ADMIN;
    if (access == kMayWrite && !who.can(needed)) return refusal;
  } else if (Acl::kind_named(name)) {
    if (inode.is_link()) return Error(EOPNOTSUPP);
  } else {
    if (!name.starts_with(XATTR_SYSTEM_PREFIX)) TRY(inode.permit(who, access));
    return Error(EOPNOTSUPP);
  }
  if (!inode.superblock().traits.has_xattrs) return Error(EOPNOTSUPP);
  if (name.find('.') == name.size() - 1) return Error(EINVAL);
  return {};
}

void note_change(const Path& path) {
  changes::note_attributes(*path.inode);
  if (path.inode->has_mark(Inode::kAnnounced)) notices::announce(*path.dentry, IN_ATTRIB);
}

// Calls that change an attribute read all their arguments before they call find() for the path.
Result<long> set(Task& task, auto find, UserString string, UserIn<u8> from, size_t size,
                 int flags) {
  if (flags & ~(XATTR_CREATE | XATTR_REPLACE)) return Error(EINVAL);
  NameBuffer buffer;
  std::string_view name = TRY(read_name(string, buffer));
  if (size > XATTR_SIZE_MAX) return Error(E2BIG);
  HeapArray<u8> value;
  if (size > 0) {
    value = TRY(HeapArray<u8>::create(size));
    TRY(from.read(value.data(), size));
  }
  Path path = TRY(find());
  Borrowed<Inode> inode = path.inode;
  if (name == XATTR_NAME_CAPS) TRY(FileCapabilities::parse({value.data(), size}));
  std::optional acl = Acl::kind_named(name);
  if (acl) value = TRY(Acl::pack({value.data(), size}));
  TRY(admit(task, path, name, kMayWrite));
  TRY(acl ? set_acl(*inode, task.credentials(), *acl, std::move(value))
          : TRY(inode->make_extras())->xattrs.set(name, std::move(value), flags));
  note_change(path);
  return 0;
}

Result<long> get(Task& task, const Path& path, UserString string, u64 value, size_t size) {
  NameBuffer buffer;
  std::string_view name = TRY(read_name(string, buffer));
  TRY(admit(task, path, name, kMayRead));
  Borrowed<Inode> inode = path.inode;
  if (!inode->extras()) return Error(ENODATA);
  IoBuffer to = TRY(IoBuffer::of_user(value, std::min<size_t>(size, XATTR_SIZE_MAX)));
  return inode->extras()->xattrs.get(name, to);
}

Result<long> list(Task& task, const Path& path, u64 names, size_t size) {
  Borrowed<Inode> inode = path.inode;
  if (inode->as_proxy() && inode->type() == S_IFSOCK)
    return UNIMPLEMENTED(EOPNOTSUPP, "flistxattr", "the attributes of sockets");
  if (!inode->extras()) return 0;
  IoBuffer to = TRY(IoBuffer::of_user(names, std::min<size_t>(size, XATTR_LIST_MAX)));
  return inode->extras()->xattrs.list(to, task.credentials().can(CAP_SYS_ADMIN));
}

Result<long> remove(Task& task, auto find, UserString string) {
  NameBuffer buffer;
  std::string_view name = TRY(read_name(string, buffer));
  Path path = TRY(find());
  Borrowed<Inode> inode = path.inode;
  TRY(admit(task, path, name, kMayWrite));
  if (std::optional acl = Acl::kind_named(name)) {
    TRY(set_acl(*inode, task.credentials(), *acl, {}));
  } else {
    TRY(inode->extras() ? inode->extras()->xattrs.remove(name) : Error(ENODATA));
  }
  note_change(path);
  return 0;
}

Result<Path> target(Task& task, UserString path) { return path_at(task, AT_FDCWD, path); }
Result<Path> link(Task& task, UserString path) {
  return path_at(task, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
}

}  // namespace

REPEATABLE_SYSCALL(setxattr, UserString path, UserString name, UserIn<u8> value, size_t size,
                   int flags) {
  return set(task, [&] { return target(task, path); }, name, value, size, flags);
}
REPEATABLE_SYSCALL(lsetxattr, UserString path, UserString name, UserIn<u8> value, size_t size,
                   int flags) {
  return set(task, [&] { return link(task, path); }, name, value, size, flags);
}
REPEATABLE_SYSCALL(fsetxattr, int fd, UserString name, UserIn<u8> value, size_t size, int flags) {
  TRY(task.fds().get(fd));
  return set(task, [&] { return path_of(task, fd); }, name, value, size, flags);
}

REPEATABLE_SYSCALL(getxattr, UserString path, UserString name, u64 value, size_t size) {
  return get(task, TRY(target(task, path)), name, value, size);
}
REPEATABLE_SYSCALL(lgetxattr, UserString path, UserString name, u64 value, size_t size) {
  return get(task, TRY(link(task, path)), name, value, size);
}
REPEATABLE_SYSCALL(fgetxattr, int fd, UserString name, u64 value, size_t size) {
  return get(task, TRY(path_of(task, fd)), name, value, size);
}

REPEATABLE_SYSCALL(listxattr, UserString path, u64 names, size_t size) {
  return list(task, TRY(target(task, path)), names, size);
}
REPEATABLE_SYSCALL(llistxattr, UserString path, u64 names, size_t size) {
  return list(task, TRY(link(task, path)), names, size);
}
REPEATABLE_SYSCALL(flistxattr, int fd, u64 names, size_t size) {
  return list(task, TRY(path_of(task, fd)), names, size);
}

REPEATABLE_SYSCALL(removexattr, UserString path, UserString name) {
  return remove(task, [&] { return target(task, path); }, name);
}
REPEATABLE_SYSCALL(lremovexattr, UserString path, UserString name) {
  return remove(task, [&] { return link(task, path); }, name);
}
REPEATABLE_SYSCALL(fremovexattr, int fd, UserString name) {
  TRY(task.fds().get(fd));
  return remove(task, [&] { return path_of(task, fd); }, name);
}
