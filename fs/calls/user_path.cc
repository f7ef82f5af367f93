#include "fs/calls/user_path.hh"

// Not inlined, so that its buffer is gone from the stack when the caller needs one.
template <class String>
[[gnu::noinline, gnu::flatten]] Result<Path> path_at(Task& task, int directory, String string,
                                                     int flags, const Credentials& who) {
  PathBuffer buffer;
  UserPath path = TRY(UserPath::load(task, directory, string, buffer));
  if (path.text.empty() && flags & AT_EMPTY_PATH) {
    if (directory == AT_FDCWD) return Path(task.fs().working_directory());
    return TRY(task.fds().get_any(directory))->path();
  }
  return path.walk(task, who).find(path.text, follow_for(flags));
}
template Result<Path> path_at(Task&, int, UserString, int, const Credentials&);
template Result<Path> path_at(Task&, int, CopiedString, int, const Credentials&);
