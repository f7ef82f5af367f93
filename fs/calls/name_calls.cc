// Calls that make, remove, move and read names.
#include "fs/calls/name_calls.hh"

#include <linux/fs.h>

#include "fs/names/naming.hh"
#include "fs/names/path_text.hh"
#include "fs/vfs/symbolic_link.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

[[gnu::noinline]] Result<> link_descriptor(Task& task, int fd, auto empty, int directory,
                                           auto path) {
  Path old = TRY(path_at(task, fd, empty, AT_EMPTY_PATH));
  PathBuffer buffer;
  return create_hard_link(task.credentials(), TRY(leaf_at(task, directory, path, buffer)), old);
}

// Keeps as much text as fits in a program's buffer.
class UserText final : public TextSink {
 public:
  explicit UserText(IoBuffer to) : to_(to) {}
  void append(std::string_view text) override {
    if (!to_.put(text.data(), std::min(text.size(), to_.remaining()))) faulted_ = true;
  }
  Result<size_t> size() const {
    if (faulted_) return Error(EFAULT);
    return to_.done();
  }

 private:
  IoBuffer to_;
  bool faulted_ = false;
};

}  // namespace

template <class String>
Result<long> mkdir_at(Task& task, int directory, String path, u32 mode) {
  PathBuffer buffer;
  Leaf leaf = TRY(leaf_at(task, directory, path, buffer));
  mode = S_IFDIR | (mode & (S_ISVTX | 0777));
  return zero_or_error(create_node(task.credentials(), leaf, mode, 0, task.fs().umask()));
}
template Result<long> mkdir_at(Task&, int, CopiedString, u32);

REPEATABLE_SYSCALL(mkdirat, int directory, UserString path, u32 mode) {
  return mkdir_at(task, directory, path, mode);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(mkdir, UserString path, u32 mode) {
  return sys_mkdirat(task, AT_FDCWD, path, mode);
}

REPEATABLE_SYSCALL(mknodat, int directory, UserString path, u16 mode, u32 device) {
  if (!(mode & S_IFMT)) mode |= S_IFREG;
  if (S_ISDIR(mode)) return Error(EPERM);
  if (!S_ISREG(mode) && !S_ISCHR(mode) && !S_ISBLK(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode)) {
    return Error(EINVAL);
  }
  PathBuffer buffer;
  Leaf leaf = TRY(leaf_at(task, directory, path, buffer));
  return zero_or_error(create_node(task.credentials(), leaf, mode, device, task.fs().umask()));
}
REPEATABLE_SYSCALL(mknod, UserString path, u16 mode, u32 device) {
  return sys_mknodat(task, AT_FDCWD, path, mode, device);
}

template <class String>
Result<long> symlink_at(Task& task, String target, int directory, String path) {
  PathBuffer target_buffer;
  std::string_view text = TRY(target.read_string(target_buffer));
  if (text.empty()) return Error(ENOENT);
  PathBuffer buffer;
  Leaf leaf = TRY(leaf_at(task, directory, path, buffer));
  return zero_or_error(create_symbolic_link(task.credentials(), leaf, text));
}
template Result<long> symlink_at(Task&, CopiedString, int, CopiedString);

REPEATABLE_SYSCALL(symlinkat, UserString target, int directory, UserString path) {
  return symlink_at(task, target, directory, path);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(symlink, UserString target, UserString path) {
  return sys_symlinkat(task, target, AT_FDCWD, path);
}

template <class String>
Result<long> link_at(Task& task, int old_directory, String old_path, int directory, String path,
                     int flags) {
  if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  if (flags & AT_EMPTY_PATH && TRY(old_path.load()) == 0)
    return zero_or_error(link_descriptor(task, old_directory, old_path, directory, path));
  return zero_or_error(until_settled([&]() -> Result<> {
    PathBuffer old_buffer, buffer;
    UserPath given = TRY(UserPath::load(task, old_directory, old_path, old_buffer));
    PathWalk walk = given.walk(task);
    Leaf old_leaf = TRY(walk.find_leaf(given.text));
    Follow follow = flags & AT_SYMLINK_FOLLOW ? Follow::kYes : Follow::kNo;
    // If both names exist the call fails, and need not read what a rename may be replacing.
    bool is_there = follow == Follow::kNo && old_leaf.is_plain() && !old_leaf.trailing_slash &&
                    old_leaf.directory->check_absent(old_leaf.name).error() == EEXIST;
    Path old = is_there ? Path() : TRY(walk.resolve(old_leaf, follow));
    Leaf leaf = TRY(leaf_at(task, directory, path, buffer));
    TRY(check_new_name(task.credentials(), leaf, false));
    if (is_there) old = TRY(walk.resolve(old_leaf, follow));
    return add_hard_link(leaf, old, old_leaf.directory ? &old_leaf : nullptr);
  }));
}
template Result<long> link_at(Task&, int, CopiedString, int, CopiedString, int);

REPEATABLE_SYSCALL(linkat, int old_directory, UserString old_path, int directory, UserString path,
                   int flags) {
  return link_at(task, old_directory, old_path, directory, path, flags);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(link, UserString old_path, UserString path) {
  return sys_linkat(task, AT_FDCWD, old_path, AT_FDCWD, path, 0);
}

template <class String>
Result<long> unlink_at(Task& task, int directory, String path, int flags) {
  if (flags & ~AT_REMOVEDIR) return Error(EINVAL);
  PathBuffer buffer;
  Leaf leaf = TRY(leaf_at(task, directory, path, buffer));
  return zero_or_error(flags ? remove_directory(task.credentials(), leaf)
                             : remove_file(task.credentials(), leaf));
}
template Result<long> unlink_at(Task&, int, CopiedString, int);

[[gnu::flatten]] REPEATABLE_SYSCALL(unlinkat, int directory, UserString path, int flags) {
  return unlink_at(task, directory, path, flags);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(unlink, UserString path) {
  return sys_unlinkat(task, AT_FDCWD, path, 0);
}
REPEATABLE_SYSCALL(rmdir, UserString path) {
  return sys_unlinkat(task, AT_FDCWD, path, AT_REMOVEDIR);
}

template <class String>
Result<long> rename_at(Task& task, int old_directory, String old_path, int directory, String path,
                       unsigned flags) {
  if ((flags & ~RENAME_NOREPLACE) == RENAME_WHITEOUT) [[unlikely]]
    return UNIMPLEMENTED(EINVAL, "renameat2", "RENAME_WHITEOUT");
  if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) return Error(EINVAL);
  PathBuffer old_buffer, buffer;
  Leaf from = TRY(leaf_at(task, old_directory, old_path, old_buffer));
  Leaf to = TRY(leaf_at(task, directory, path, buffer));
  return zero_or_error(rename_leaf(task.credentials(), from, to, flags));
}
template Result<long> rename_at(Task&, int, CopiedString, int, CopiedString, unsigned);

REPEATABLE_SYSCALL(renameat2, int old_directory, UserString old_path, int directory,
                   UserString path, unsigned flags) {
  return rename_at(task, old_directory, old_path, directory, path, flags);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(renameat, int old_directory, UserString old_path, int directory,
                                    UserString path) {
  return sys_renameat2(task, old_directory, old_path, directory, path, 0);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(rename, UserString old_path, UserString path) {
  return sys_renameat2(task, AT_FDCWD, old_path, AT_FDCWD, path, 0);
}

REPEATABLE_SYSCALL(readlinkat, int directory, UserString path, u64 buffer, int size) {
  if (size <= 0) return Error(EINVAL);
  Borrowed<Inode> inode =
      TRY(path_at(task, directory, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)).inode;
  if (!inode->is_link()) return Error(TRY(path.load()) == 0 ? ENOENT : EINVAL);
  auto& link = static_cast<Link&>(*inode);
  UserText text(TRY(IoBuffer::of_user(buffer, size)));
  if (link.target().empty()) {
    TRY(print_path(text, TRY(link.destination()), task.fs().root()));
  } else {
    text.append(link.target());
  }
  return text.size();
}
REPEATABLE_SYSCALL(readlink, UserString path, u64 buffer, int size) {
  return sys_readlinkat(task, AT_FDCWD, path, buffer, size);
}
