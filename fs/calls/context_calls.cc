// The working directory, the root and the umask.
#include "fs/calls/user_path.hh"
#include "fs/names/path_text.hh"
#include "kernel/syscall/syscall.hh"

namespace {

Result<DirectoryPath> directory_at(Task& task, UserString string) {
  return searchable(DirectoryPath::of(TRY(path_at(task, AT_FDCWD, string))), task.credentials());
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(chdir, UserString path) {
  task.fs().set_working_directory(TRY(directory_at(task, path)));
  return 0;
}

REPEATABLE_SYSCALL(fchdir, int fd) {
  File& file = *TRY(task.fds().get_any(fd));
  task.fs().set_working_directory(TRY(searchable(directory_of(file), task.credentials())));
  return 0;
}

REPEATABLE_SYSCALL(chroot, UserString path) {
  DirectoryPath root = TRY(directory_at(task, path));
  if (!task.credentials().can(CAP_SYS_CHROOT)) return Error(EPERM);
  task.fs().set_root(root);
  return 0;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(getcwd, UserOut<char> out, size_t size) {
  constexpr std::string_view kUnreachable = "(unreachable)";
  Path working = task.fs().working_directory();
  if (working.dentry->is_unlinked()) return Error(ENOENT);
  PathBuffer buffer;
  buffer.back() = 0;
  auto [text, is_reachable] =
      TRY(path_text(working, task.fs().root(), {buffer.data(), buffer.size() - 1}));
  size_t prefix = is_reachable ? 0 : kUnreachable.size(), total = prefix + text.size() + 1;
  if (total > size) return Error(ERANGE);
  if (prefix) TRY(out.write(kUnreachable.begin(), prefix));
  TRY((out + prefix).write(text.begin(), text.size() + 1));
  return total;
}

SYSCALL(umask, u32 mask) { return task.fs().exchange_umask(mask & 0777); }
