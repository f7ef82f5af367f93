// Paths as system calls get them: a string in user memory, relative to a descriptor.
#pragma once

#include "fs/names/walk.hh"
#include "kernel/task/task.hh"

// A path that was copied from the program earlier. What follows takes this or a UserString. Like a
// PathBuffer's, its text may be read a word at a time.
struct CopiedString {
  Result<std::string_view> read_string(PathBuffer&) const { return text; }
  Result<char> load() const { return text.empty() ? '\0' : text[0]; }
  explicit operator bool() const { return true; }

  std::string_view text;
};

// Its text lies in a buffer of the caller's.
struct UserPath {
  static Result<UserPath> load(Task& task, int directory, auto string, PathBuffer& buffer) {
    UserPath path = {TRY(string.read_string(buffer))};
    if (directory != AT_FDCWD && !path.text.empty() && path.text[0] != '/')
      path.start = TRY(directory_of(*TRY(task.fds().get_any(directory))));
    return path;
  }

  PathWalk walk(Task& task) const { return {task.fs(), task.credentials(), start}; }
  PathWalk walk(Task& task, const Credentials& who) const { return {task.fs(), who, start}; }

  std::string_view text;
  DirectoryPath start;
};

inline Result<Leaf> leaf_at(Task& task, int directory, auto string, PathBuffer& buffer) {
  UserPath path = TRY(UserPath::load(task, directory, string, buffer));
  return path.walk(task).find_leaf(path.text);
}

// Of `flags` it heeds AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
template <class String>
Result<Path> path_at(Task& task, int directory, String string, int flags, const Credentials& who);
inline Result<Path> path_at(Task& task, int directory, auto string, int flags = 0) {
  return path_at(task, directory, string, flags, task.credentials());
}

// EBADF for a descriptor opened with O_PATH.
inline Result<Path> path_of(Task& task, int fd) { return TRY(task.fds().get(fd))->path(); }
