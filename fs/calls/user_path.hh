// Paths as system calls get them: a string in user memory, relative to a descriptor.
#pragma once

#include "fs/names/walk.hh"
#include "kernel/task/task.hh"

// Its text lies in a buffer of the caller's.
struct UserPath {
  static Result<UserPath> load(Task& task, int directory, UserString string, PathBuffer& buffer) {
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

inline Result<Leaf> leaf_at(Task& task, int directory, UserString string, PathBuffer& buffer) {
  UserPath path = TRY(UserPath::load(task, directory, string, buffer));
  return path.walk(task).find_leaf(path.text);
}

// Of `flags` it heeds AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
Result<Path> path_at(Task& task, int directory, UserString string, int flags,
                     const Credentials& who);
inline Result<Path> path_at(Task& task, int directory, UserString string, int flags = 0) {
  return path_at(task, directory, string, flags, task.credentials());
}

// EBADF for a descriptor opened with O_PATH.
inline Result<Path> path_of(Task& task, int fd) { return TRY(task.fds().get(fd))->path(); }
