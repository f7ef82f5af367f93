// Paths as system calls get them: a string in user memory, relative to a descriptor.
#pragma once

#include "fs/names/path.hh"
#include "kernel/task/task.hh"

class UserPath : Pinned {
 public:
  UserPath() {}  // NOLINT(modernize-use-equals-default): the buffer must stay uncleared

  Result<> load(Task& task, int directory, UserString path) {
    text_ = TRY(path.read_string(buffer_));
    start_ = nullptr;
    if (directory != AT_FDCWD && !text_.empty() && text_[0] != '/') {
      start_ = TRY(directory_of(*TRY(task.fds().get_any(directory))));
    }
    return {};
  }
  std::string_view text() const { return text_; }
  PathWalk walk(Task& task) const { return {task.fs(), task.credentials(), start_}; }
  PathWalk walk(Task& task, const Credentials& who) const { return {task.fs(), who, start_}; }

 private:
  std::string_view text_;
  Directory* start_;
  PathBuffer buffer_;
};

// A leaf, with the text that its name points into.
class UserLeaf : public Leaf {
 public:
  Result<> find(Task& task, int directory, UserString path) {
    TRY(path_.load(task, directory, path));
    return path_.walk(task).find_leaf(path_.text(), *this);
  }

 private:
  UserPath path_;
};

// Of `flags` it heeds AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
Result<Location> locate_at(Task& task, int directory, UserString string, int flags,
                           const Credentials& who);
inline Result<Inode*> inode_at(Task& task, int directory, UserString path, int flags = 0) {
  return TRY(locate_at(task, directory, path, flags, task.credentials())).inode;
}
// EBADF for a descriptor opened with O_PATH.
inline Result<Inode*> inode_of(Task& task, int fd) {
  return TRY(TRY(task.fds().get(fd))->location()).inode;
}
