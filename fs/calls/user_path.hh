// Paths as system calls get them: a string in user memory, relative to a descriptor.
#pragma once

#include "fs/names/walk.hh"
#include "kernel/task/task.hh"

class UserPath : Pinned {
 public:
  UserPath() {}  // NOLINT(modernize-use-equals-default): the buffer must stay uncleared

  Result<> load(Task& task, int directory, UserString path) {
    text_ = TRY(path.read_string(buffer_));
    if (directory != AT_FDCWD && !text_.empty() && text_[0] != '/')
      start_ = TRY(directory_of(*TRY(task.fds().get_any(directory))));
    return {};
  }

  std::string_view text() const { return text_; }
  PathWalk walk(Task& task) const { return {task.fs(), task.credentials(), start_}; }
  PathWalk walk(Task& task, const Credentials& who) const { return {task.fs(), who, start_}; }

 private:
  std::string_view text_;
  DirectoryPath start_;
  PathBuffer buffer_;
};

// A leaf, with the text that its name points into.
class UserLeaf : public Leaf {
 public:
  Result<> find(Task& task, int fd, UserString path) {
    TRY(path_.load(task, fd, path));
    return path_.walk(task).find_leaf(path_.text(), *this);
  }
  // Also looks it up, as PathWalk::resolve() does.
  Result<Path> resolve(Task& task, int fd, UserString path, Follow follow) {
    TRY(path_.load(task, fd, path));
    PathWalk walk = path_.walk(task);
    TRY(walk.find_leaf(path_.text(), *this));
    return walk.resolve(*this, follow);
  }

 private:
  UserPath path_;
};

// Of `flags` it heeds AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
Result<Path> path_at(Task& task, int directory, UserString string, int flags,
                     const Credentials& who);
inline Result<Path> path_at(Task& task, int directory, UserString string, int flags = 0) {
  return path_at(task, directory, string, flags, task.credentials());
}

// EBADF for a descriptor opened with O_PATH.
inline Result<Path> path_of(Task& task, int fd) { return TRY(task.fds().get(fd))->path(); }
