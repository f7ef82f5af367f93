// openat2: an open that refuses flags which it does not know, and can restrict its walk.
#include "fs/calls/openat2_calls.hh"

#include "fs/names/open.hh"
#include "fs/names/restricted_walk.hh"
#include "kernel/syscall/extensible.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr u64 kCreating = O_CREAT | __O_TMPFILE;

Result<> check(const open_how& how) {
  constexpr u64 kWithPath = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC | O_ANYFD;
  constexpr u64 kKnown = kWithPath | kCreating | O_ACCMODE | O_EXCL | O_NOCTTY | O_TRUNC |
                         O_APPEND | O_NONBLOCK | O_SYNC | FASYNC | O_DIRECT | O_LARGEFILE |
                         O_NOATIME;
  constexpr u64 kRestrictions = RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS |
                                RESOLVE_BENEATH | RESOLVE_IN_ROOT | RESOLVE_CACHED;
  if (how.flags & ~(how.flags & O_PATH ? kWithPath : kKnown) || how.resolve & ~kRestrictions ||
      (how.resolve & RESOLVE_BENEATH && how.resolve & RESOLVE_IN_ROOT) ||
      how.mode & ~(how.flags & kCreating ? u64{07777} : 0) ||
      !are_valid_open_flags(static_cast<int>(how.flags))) {
    return Error(EINVAL);
  }
  return Error(how.resolve & RESOLVE_CACHED && how.flags & (kCreating | O_TRUNC) ? EAGAIN : 0);
}

Result<long> open_restricted(Task& task, FdTable& table, DirectoryPath start, std::string_view path,
                             const open_how& how) {
  auto flags = static_cast<int>(how.flags);
  auto open_in = [&](DirectoryPath directory, std::string_view name, int more_flags) {
    PathWalk walk(task.fs(), task.credentials(), directory);
    return open_descriptor(table, walk, name, flags | more_flags, how.mode);
  };
  bool is_exclusive = flags & O_CREAT && flags & O_EXCL;
  for (;;) {
    RestrictedWalk walk(task.fs(), task.credentials(), start, how.resolve);
    Result<Path> found =
        walk.find(path, is_exclusive || flags & O_NOFOLLOW ? Follow::kNo : Follow::kYes);
    if (found && is_exclusive) return Error(EEXIST);
    if (found && flags & __O_TMPFILE) return open_in(TRY(DirectoryPath::of(*found)), ".", 0);
    if (found) return open_found(table, {task.fs(), task.credentials()}, *found, flags);

    if (found.error() == ERESTARTWAIT && how.resolve & RESOLVE_CACHED) return Error(EAGAIN);
    if (!(flags & O_CREAT) || !walk.end()) return Error(found.error());
    // With a slash at the end, it does not matter what the last name stands for.
    bool is_moot = walk.end()->name.ends_with('/') && found.error() != ERESTARTWAIT;
    if (found.error() != ENOENT && !is_moot) return Error(found.error());
    // O_EXCL follows no link that has appeared meanwhile.
    Result<long> created = open_in(walk.end()->directory, walk.end()->name, O_EXCL);
    if (created.error() != EEXIST || is_exclusive) return created;
  }
}

}  // namespace

template <class String>
Result<long> open_as_told(Task& task, FdTable& table, int directory, String string,
                          const open_how& how) {
  TRY(check(how));
  PathBuffer buffer;
  UserPath path = TRY(UserPath::load(task, directory, string, buffer));
  if (!how.resolve) {
    PathWalk walk = path.walk(task);
    return open_descriptor(table, walk, path.text, static_cast<int>(how.flags), how.mode);
  }
  if (how.resolve & RESOLVE_IN_ROOT && directory != AT_FDCWD && path.text.starts_with('/'))
    path.start = TRY(directory_of(*TRY(task.fds().get_any(directory))));
  return open_restricted(task, table,
                         path.start.directory ? path.start : task.fs().working_directory(),
                         path.text, how);
}
template Result<long> open_as_told(Task&, FdTable&, int, CopiedString, const open_how&);

Result<open_how> load_open_how(UserIn<u8> bytes, size_t size) {
  if (size < sizeof(open_how)) return Error(EINVAL);
  if (size > kPageSize) return Error(E2BIG);
  open_how how{};
  TRY(read_extensible(how, bytes, size));
  return how;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(openat2, int directory, UserString path, UserIn<u8> bytes,
                                    size_t size) {
  return open_as_told(task, task.fds(), directory, path, TRY(load_open_how(bytes, size)));
}
