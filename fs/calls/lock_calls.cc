#include "fs/calls/lock_calls.hh"

#include <linux/fs.h>

#include "fs/vfs/inode_extras.hh"
#include "fs/vfs/regular_file.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"

namespace {

Result<u64> origin_of(File& file, int whence) {
  if (whence == SEEK_SET) return 0;
  if (whence == SEEK_CUR) return file.seek(0, SEEK_CUR).take();  // zero where there is no position
  if (whence != SEEK_END) return Error(EINVAL);
  RegularFile* regular = file.inode() ? file.inode()->as_regular() : nullptr;
  return regular ? regular->size() : 0;
}

Result<FileLock> decode(File& file, const flock& given) {
  i64 start = 0, last = 0;
  if (__builtin_add_overflow(TRY(origin_of(file, given.l_whence)), given.l_start, &start)) {
    return Error(EOVERFLOW);
  }
  if (start < 0 || (given.l_len < 0 && start + given.l_len < 0)) return Error(EINVAL);
  if (given.l_len > 0 && __builtin_add_overflow(start, given.l_len - 1, &last)) {
    return Error(EOVERFLOW);
  }
  if (given.l_type != F_RDLCK && given.l_type != F_WRLCK && given.l_type != F_UNLCK) {
    return Error(EINVAL);
  }
  FileLock lock = {.type = given.l_type, .start = static_cast<u64>(start)};
  if (given.l_len > 0) lock.end = lock.start + given.l_len;
  if (given.l_len < 0) lock.end = std::exchange(lock.start, start + given.l_len);
  return lock;
}

flock encode(const FileLock& lock) {
  flock result;
  zero_bytes(&result, sizeof result);
  result.l_type = lock.type;
  result.l_start = lock.start;
  result.l_len = lock.end == FileLock::kEndOfFile ? 0 : lock.end - lock.start;
  result.l_pid = lock.pid;
  return result;
}

Result<LockTable*> locks_of(File& file) {
  Result<Inode*> inode = file.inode() ? file.inode() : file.make_inode();
  if (!inode) return Error(ENOLCK);
  Result<InodeExtras*> extras = (*inode)->make_extras();
  if (!extras) return Error(ENOLCK);
  return &(*extras)->locks;
}

// Closing any descriptor of a file drops the process's record locks on it.
const Hook release_at_close(descriptor_close_hooks, [](const FdTable& table, File& file) {
  Task* task = running_task();
  if (!task || task->fd_table.get() != &table || file.flags() & O_PATH) return;
  release_record_locks(&task->process(), file.any_inode());
  file.descriptor_closed();
});
const Hook release_at_exit(process_exit_hooks,
                           [](Task& last) { release_record_locks(&last.process()); });

}  // namespace

Result<> control_lock(Task& task, int fd, int command, UserInOut<flock> argument) {
  Ref<File> file = TRY(TRY(task.fds().get(fd))->hold());
  flock given = TRY(argument.load());
  if (command == F_GETLK && given.l_type != F_RDLCK && given.l_type != F_WRLCK)
    return Error(EINVAL);
  FileLock lock = TRY(decode(*file, given));
  bool is_record = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
  bool only_asks = command == F_GETLK || command == F_OFD_GETLK;
  bool is_open_for_it =
      lock.type == F_UNLCK || (lock.type == F_RDLCK ? file->readable() : file->writable());
  if (!only_asks && !is_open_for_it) return Error(EBADF);
  if (is_record) {
    lock.owner = &task.process();
    lock.pid = task.process().pid();
  } else {
    if (given.l_pid != 0) return Error(EINVAL);
    lock.kind = FileLock::Kind::kOpenFile;
    lock.owner = file.get();
  }

  if (only_asks) {
    Inode* inode = file->any_inode();
    InodeExtras* extras = inode ? inode->extras() : nullptr;
    auto find = lock.type == F_UNLCK ? &LockTable::find_own : &LockTable::find_conflict;
    auto found = extras ? (extras->locks.*find)(lock) : std::nullopt;
    given.l_type = F_UNLCK;
    return argument.store(found ? encode(*found) : given);
  }

  LockTable& locks = *TRY(locks_of(*file));
  if (!is_record) file->expose_last_close();
  TRY(command == F_SETLKW || command == F_OFD_SETLKW ? locks.set(lock) : locks.try_set(lock));
  if (!is_record || lock.type == F_UNLCK) return {};

  // Another thread may have closed the descriptor meanwhile, and so missed this lock.
  Result<> noted = note_record_locks(lock.owner, *file->any_inode());
  if (noted && task.fds().get(fd)->get() != file.get()) noted = Error(EBADF);
  if (!noted) locks.release_all(lock.owner);
  return noted;
}

REPEATABLE_SYSCALL(flock, int fd, int operation) {
  if (operation & LOCK_MAND) return UNIMPLEMENTED(EINVAL, "flock", "mandatory locks");
  int kind = operation & ~LOCK_NB;
  if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN) return Error(EINVAL);
  Ref<File> file = TRY(TRY(task.fds().get(fd))->hold());
  if (kind != LOCK_UN && !file->readable() && !file->writable()) return Error(EBADF);
  LockTable& locks = *TRY(locks_of(*file));
  int type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
  FileLock lock = {FileLock::Kind::kFlock, type, file.get(), task.process().pid()};
  if (type != F_UNLCK) file->expose_last_close();

  Result<> taken = locks.try_set(lock);
  if (taken.error() != EAGAIN) return zero_or_error(taken);
  // A conversion that has to wait gives up the old lock, or two such would wait for each other.
  TRY(locks.try_set({FileLock::Kind::kFlock, F_UNLCK, file.get()}));
  return zero_or_error(operation & LOCK_NB ? taken : locks.set(lock));
}
