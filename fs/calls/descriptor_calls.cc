// Calls that open, close, duplicate and control descriptors.
#include <asm/ioctls.h>
#include <linux/close_range.h>
#include <linux/memfd.h>

#include "fs/calls/ioctl_calls.hh"
#include "fs/calls/lock_calls.hh"
#include "fs/calls/user_path.hh"
#include "fs/leases/leases.hh"
#include "fs/memfs/shmem.hh"
#include "fs/names/open.hh"
#include "kernel/ipc/poll/io_signal.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

u64 descriptor_limit(Task& task) { return task.process().limit(RLIMIT_NOFILE); }

Result<long> duplicate(Task& task, int fd, unsigned lowest, int flags) {
  Ref<File> file = TRY(TRY(task.fds().get_any(fd))->duplicate());
  return TRY(task.fds().reserve(flags | FdTable::kDuplicate, lowest)).install(std::move(file));
}

Result<long> change_flags(File& file, int fd, int mask, int values) {
  if (!(mask & values & FASYNC)) return file.change_flags(mask, values), 0;
  Ref<File> held = TRY(file.hold());
  TRY(prepare_io_signals(*held, fd));
  held->change_flags(mask, values);
  return 0;
}

// On a pipe, O_DIRECT asks for packets.
bool takes_direct(const File& file) {
  return file.file_type().format == S_IFIFO ||
         (file.file_type().format == S_IFREG && !is_shmem_file(*file.inode()));
}

[[gnu::noinline]] Result<long> set_rare_flags(Task& task, File& file, int fd, int flags) {
  if (flags & ~file.flags() & O_NOATIME && !TRY(file.path()).inode->owned_by(task.credentials())) {
    return Error(EPERM);
  }
  if ((flags ^ file.flags()) & O_APPEND && file.inode())
    TRY(file.inode()->refuse_if(Inode::kAppendOnly));
  if (flags & O_DIRECT && !takes_direct(file)) return Error(EINVAL);
  int mask = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME;
  if ((flags ^ file.flags()) & FASYNC && can_send_io_signals(file)) mask |= FASYNC;
  return change_flags(file, fd, mask, flags);
}

Result<long> set_status_flags(Task& task, int fd, int flags) {
  File& file = *TRY(task.fds().get(fd));
  if ((flags ^ file.flags()) & (O_NOATIME | O_DIRECT | FASYNC | O_APPEND)) [[unlikely]]
    return set_rare_flags(task, file, fd, flags);
  file.change_flags(O_NONBLOCK, flags);
  return 0;
}

// Linux checks the flags, reads the path and takes a descriptor before it looks for the file.
[[gnu::noinline]] Error refuse_open(Task& task, UserString path, int flags, int error) {
  if (!are_valid_open_flags(flags)) return Error(EINVAL);
  // A table that is not nearly full shows it in its last slot, which few calls write.
  u64 limit = descriptor_limit(task);
  if (limit > 0 && !task.fds().get_any(static_cast<int>(limit - 1))) return Error(error);
  PathBuffer buffer;
  Result<std::string_view> text = path.read_string(buffer);
  bool is_full = text && !text->empty() && task.fds().reserve(O_CLOEXEC).error() == EMFILE;
  return Error(is_full ? EMFILE : error);
}

Result<long> open_user_path(Task& task, int directory, UserString string, int flags, u32 mode) {
  PathBuffer buffer;
  UserPath path = TRY(UserPath::load(task, directory, string, buffer));
  PathWalk walk = path.walk(task);
  return open_descriptor(task.fds(), walk, path.text, flags, mode);
}

// The commands that need more than a descriptor opened with O_PATH.
[[gnu::noinline]] Result<long> control_open_file(Task& task, int fd, int command, u64 argument) {
  File& file = *TRY(task.fds().get(fd));
  switch (command) {
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
      return zero_or_error(control_lock(task, fd, command, UserInOut<flock>(argument)));
    case F_GETOWN:
    case F_SETOWN:
    case F_GETOWN_EX:
    case F_SETOWN_EX:
    case F_GETSIG:
    case F_SETSIG: return control_io_signals(task, file, command, argument);
    case F_GETOWNER_UIDS:
      return UNIMPLEMENTED(EINVAL, "fcntl", "the user IDs of a file's signal owner");
    case F_GETLEASE: return lease_of(file);
    case F_NOTIFY:
      if (!(static_cast<u32>(argument) & ~DN_MULTISHOT)) return 0;  // it only cancels
      return UNIMPLEMENTED(EINVAL, "fcntl", "notices of changes to a directory");
    case F_SETLEASE: return zero_or_error(set_lease(task, file, fd, static_cast<int>(argument)));
    case F_GET_RW_HINT:
    case F_SET_RW_HINT: return UNIMPLEMENTED(EINVAL, "fcntl", "hints of how long data will last");
    case F_ADD_SEALS:
      if (!file.writable()) return Error(EPERM);
  }
  bool is_for_pipes = command == F_GETPIPE_SZ || command == F_SETPIPE_SZ;
  if (is_for_pipes && file.file_type().format != S_IFIFO) return Error(EBADF);
  return file.fcntl(command, argument);
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(openat, int directory, UserString string, int flags, u32 mode) {
  Result<long> fd = open_user_path(task, directory, string, flags, mode);
  if (fd) [[likely]]
    return fd;
  return refuse_open(task, string, flags, fd.error());
}
[[gnu::flatten]] REPEATABLE_SYSCALL(open, UserString path, int flags, u32 mode) {
  return sys_openat(task, AT_FDCWD, path, flags, mode);
}
REPEATABLE_SYSCALL(creat, UserString path, u32 mode) {
  return sys_openat(task, AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

REPEATABLE_SYSCALL(memfd_create, UserString string, unsigned flags) {
  // MFD_NOEXEC_SEAL and MFD_EXEC are newer than the headers.
  constexpr unsigned kNeverExecutable = 8, kExecutable = 0x10;
  if (flags & MFD_HUGETLB) return UNIMPLEMENTED(EINVAL, "memfd_create", "huge pages");
  if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | kNeverExecutable | kExecutable) ||
      (flags & kNeverExecutable && flags & kExecutable)) {
    return Error(EINVAL);
  }
  constexpr std::string_view kPrefix = "memfd:";
  std::array<char, NAME_MAX + 1> buffer;
  auto name =
      string.read_string(std::span(buffer).subspan(kPrefix.copy(buffer.data(), kPrefix.size())));
  if (name.error() == ENAMETOOLONG) return Error(EINVAL);
  Ref<MemfsFile> inode = TRY(create_shmem_file({buffer.data(), kPrefix.size() + TRY(name).size()}));
  if (flags & (MFD_ALLOW_SEALING | kNeverExecutable)) inode->allow_seals();
  if (flags & kNeverExecutable) {
    inode->set_permissions(0666);
    TRY(inode->add_seals(kSealExecute));
  }
  Ref<File> file = TRY(open_path(PathRef(shmem_path(*inode)), O_RDWR | O_LARGEFILE));
  return task.fds().add(std::move(file), flags & MFD_CLOEXEC ? O_CLOEXEC : 0);
}

[[gnu::flatten]] SYSCALL(close, int fd) { return zero_or_error(task.fds().close(fd)); }

REPEATABLE_SYSCALL(close_range, unsigned first, unsigned last, unsigned flags) {
  if (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) || first > last) return Error(EINVAL);
  if (flags & CLOSE_RANGE_UNSHARE) {
    task.process().threads.settle_references();
    if (!task.fds().unique()) task.fd_table = TRY(task.fds().copy());
  }
  task.fds().close_range(first, last, flags & CLOSE_RANGE_CLOEXEC);
  return 0;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(dup, int fd) { return duplicate(task, fd, 0, 0); }

[[gnu::flatten]] REPEATABLE_SYSCALL(dup3, int from, int to, int flags) {
  if (flags & ~O_CLOEXEC || from == to) return Error(EINVAL);
  FdTable& table = task.fds();
  TRY(table.duplicate_at(to, *TRY(table.get_any(from)), flags, descriptor_limit(task)));
  return to;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(dup2, int from, int to) {
  if (from != to) return sys_dup3(task, from, to, 0);
  TRY(task.fds().get_any(from));
  return to;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(fcntl, int fd, int command, u64 argument) {
  switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      TRY(task.fds().get_any(fd));
      if (static_cast<unsigned>(argument) >= descriptor_limit(task)) return Error(EINVAL);
      return duplicate(task, fd, argument, command == F_DUPFD ? 0 : O_CLOEXEC);
    case F_GETFD: return TRY(task.fds().closes_on_exec(fd)) ? FD_CLOEXEC : 0;
    case F_SETFD: return zero_or_error(task.fds().set_close_on_exec(fd, argument & FD_CLOEXEC));
    case F_GETFL: return TRY(task.fds().get_any(fd))->flags();
    case F_SETFL: return set_status_flags(task, fd, argument);
  }
  return control_open_file(task, fd, command, argument);
}

REPEATABLE_SYSCALL(ioctl, int fd, u32 request, u64 argument) {
  File& file = *TRY(task.fds().get(fd));
  switch (request) {
    case FIOCLEX:
    case FIONCLEX: return zero_or_error(task.fds().set_close_on_exec(fd, request == FIOCLEX));
    case FIONBIO:
      return change_flags(file, fd, O_NONBLOCK, TRY(UserIn<int>(argument).load()) ? ~0 : 0);
    case FIOASYNC: {
      int wanted = TRY(UserIn<int>(argument).load()) ? FASYNC : 0;
      if (wanted == (file.flags() & FASYNC)) return 0;
      if (!can_send_io_signals(file)) return Error(ENOTTY);
      return change_flags(file, fd, FASYNC, wanted);
    }
  }
  return control_storage(task, file, request, argument);
}
