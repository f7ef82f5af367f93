// Calls that open, close, duplicate and control descriptors.
#include <asm/ioctls.h>
#include <linux/close_range.h>
#include <linux/memfd.h>

#include "fs/lock_calls.hh"
#include "fs/open.hh"
#include "fs/user_path.hh"
#include "kernel/proc/lacking.hh"
#include "kernel/proc/syscall.hh"

namespace {

u64 descriptor_limit(Task& task) { return task.process().limit(RLIMIT_NOFILE); }

Result<Ref<File>> hold_any(Task& task, int fd) { return TRY(task.fds().get_any(fd))->hold(); }

Result<long> duplicate(Task& task, int fd, unsigned lowest, int flags) {
  Ref<File> file = TRY(hold_any(task, fd));
  return TRY(task.fds().reserve(flags, lowest)).install(std::move(file));
}

Result<long> change_flags(File& file, int mask, int values) {
  if (!(mask & values & FASYNC)) return file.change_flags(mask, values), 0;
  Ref<File> held = TRY(file.hold());
  TRY(prepare_io_signals(*held));
  held->change_flags(mask, values);
  return 0;
}

Result<long> set_status_flags(Task& task, File& file, int flags) {
  if (flags & ~file.flags() & O_NOATIME && file.inode() &&
      !file.inode()->owned_by(task.credentials())) {
    return Error(EPERM);
  }
  return change_flags(file, O_APPEND | O_NONBLOCK | FASYNC | O_DIRECT | O_NOATIME, flags);
}

Result<long> set_signal_owner(Task& task, File& file, int owner) {
  if (owner == INT32_MIN) return Error(EINVAL);
  if (owner > 0 && !find_process(owner)) return Error(ESRCH);
  file.signal_owner.store({owner, task.credentials().user.effective}, relaxed);
  return 0;
}

// The commands that need more than a descriptor opened with O_PATH.
Result<long> control_open_file(Task& task, int fd, int command, u64 argument) {
  File& file = *TRY(task.fds().get(fd));
  switch (command) {
    case F_SETFL: return set_status_flags(task, file, argument);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
      return zero_or_error(control_lock(task, fd, command, UserInOut<flock>(argument)));
    case F_GETOWN: return file.signal_owner.load(relaxed).id;
    case F_SETOWN: return set_signal_owner(task, file, argument);
    case F_GETOWN_EX: {
      int owner = file.signal_owner.load(relaxed).id;
      f_owner_ex result = {owner < 0 ? F_OWNER_PGRP : F_OWNER_PID, owner < 0 ? -owner : owner};
      return zero_or_error(UserOut<f_owner_ex>(argument).store(result));
    }
    case F_GETSIG: return 0;
    case F_GETLEASE: return F_UNLCK;
    case F_NOTIFY:
      if (!(static_cast<u32>(argument) & ~DN_MULTISHOT)) return 0;  // it only cancels
      return LACKING(EINVAL, "fcntl", "notices of changes to a directory");
    case F_SETSIG:
      if (static_cast<u32>(argument) == 0) return 0;
      return LACKING(EINVAL, "fcntl", "signals for I/O other than SIGIO");
    case F_SETLEASE: return LACKING(EINVAL, "fcntl", "leases");
    case F_SETOWN_EX: {
      auto [type, id] = TRY(UserIn<f_owner_ex>(argument).load());
      if (type != F_OWNER_PID && type != F_OWNER_PGRP) return Error(EINVAL);
      if (id < 0) return Error(ESRCH);
      return set_signal_owner(task, file, type == F_OWNER_PGRP ? -id : id);
    }
  }
  bool is_for_pipes = command == F_GETPIPE_SZ || command == F_SETPIPE_SZ;
  if (is_for_pipes && file.kind() != File::Kind::kPipe) return Error(EBADF);
  return file.fcntl(command, argument);
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(openat, int directory, UserString string, int flags, u32 mode) {
  UserPath path;
  TRY(path.load(task, directory, string));
  PathWalk walk = path.walk(task);
  return open_descriptor(task.fds(), walk, path.text(), flags, mode);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(open, UserString path, int flags, u32 mode) {
  return sys_openat(task, AT_FDCWD, path, flags, mode);
}
REPEATABLE_SYSCALL(creat, UserString path, u32 mode) {
  return sys_openat(task, AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

REPEATABLE_SYSCALL(memfd_create, UserString string, unsigned flags) {
  if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING)) return Error(EINVAL);
  constexpr std::string_view kPrefix = "memfd:";
  std::array<char, NAME_MAX + 1> buffer;
  auto name =
      string.read_string(std::span(buffer).subspan(kPrefix.copy(buffer.data(), kPrefix.size())));
  if (name.error() == ENAMETOOLONG) return Error(EINVAL);
  auto label = TRY(HeapArray<char>::create(kPrefix.size() + TRY(name).size()));
  copy_bytes(label.data(), buffer.data(), label.size());

  Ref<RegularFile> inode = TRY(create_nameless_file(task.credentials()));
  inode->make_memfd(std::move(label), flags & MFD_ALLOW_SEALING);
  Ref<File> file = TRY(inode->open(O_RDWR | O_LARGEFILE));
  file->set_location({inode.get()});
  return task.fds().add(std::move(file), flags & MFD_CLOEXEC ? O_CLOEXEC : 0);
}

[[gnu::flatten]] SYSCALL(close, int fd) { return zero_or_error(task.fds().close(fd)); }

REPEATABLE_SYSCALL(close_range, unsigned first, unsigned last, unsigned flags) {
  if (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) || first > last) return Error(EINVAL);
  if (flags & CLOSE_RANGE_UNSHARE && !task.fds().unique()) task.fd_table = TRY(task.fds().copy());
  FdTable& table = task.fds();
  for (auto fd = table.next_open(first); fd && static_cast<unsigned>(*fd) <= last;
       fd = table.next_open(*fd + 1)) {
    // Another thread may have closed it meanwhile.
    static_cast<void>(flags & CLOSE_RANGE_CLOEXEC ? table.set_close_on_exec(*fd, true)
                                                  : table.close(*fd));
  }
  return 0;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(dup, int fd) { return duplicate(task, fd, 0, 0); }

[[gnu::flatten]] REPEATABLE_SYSCALL(dup3, int from, int to, int flags) {
  if (flags & ~O_CLOEXEC || from == to) return Error(EINVAL);
  TRY(task.fds().install_at(to, TRY(hold_any(task, from)), flags, descriptor_limit(task)));
  return to;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(dup2, int from, int to) {
  if (from != to) return sys_dup3(task, from, to, 0);
  TRY(task.fds().get_any(from));
  return to;
}

REPEATABLE_SYSCALL(fcntl, int fd, int command, u64 argument) {
  switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      TRY(task.fds().get_any(fd));
      if (static_cast<unsigned>(argument) >= descriptor_limit(task)) return Error(EINVAL);
      return duplicate(task, fd, argument, command == F_DUPFD ? 0 : O_CLOEXEC);
    case F_GETFD: return TRY(task.fds().closes_on_exec(fd)) ? FD_CLOEXEC : 0;
    case F_SETFD: return zero_or_error(task.fds().set_close_on_exec(fd, argument & FD_CLOEXEC));
    case F_GETFL: return TRY(task.fds().get_any(fd))->flags();
  }
  return control_open_file(task, fd, command, argument);
}

REPEATABLE_SYSCALL(ioctl, int fd, u32 request, u64 argument) {
  File& file = *TRY(task.fds().get(fd));
  switch (request) {
    case FIOCLEX:
    case FIONCLEX: return zero_or_error(task.fds().set_close_on_exec(fd, request == FIOCLEX));
    case FIONBIO:
    case FIOASYNC:
      return change_flags(file, request == FIONBIO ? O_NONBLOCK : FASYNC,
                          TRY(UserIn<int>(argument).load()) ? ~0 : 0);
  }
  return file.ioctl(request, argument);
}
