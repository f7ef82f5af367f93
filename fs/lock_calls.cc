#include "fs/lock_calls.hh"

#include <linux/fs.h>

#include "fs/inode_extras.hh"
#include "fs/regular_file.hh"
#include "kernel/proc/syscall.hh"

namespace {

Result<u64> origin_of(File& file, int whence) {
  if (whence == SEEK_SET) return 0;
  if (whence == SEEK_CUR) return file.seek(0, SEEK_CUR).take();  // zero where there is no position
  if (whence != SEEK_END) return Error(EINVAL);
  RegularFile* regular = file.inode()->as_regular();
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
  Result<InodeExtras*> extras = file.inode()->make_extras();
  if (!extras) return Error(ENOLCK);
  return &(*extras)->locks;
}

Result<Ref<File>> lockable_file(Task& task, int fd) {
  Ref<File> file = TRY(TRY(task.fds().get(fd))->hold());
  if (!file->inode()) return Error(ENOLCK);
  return file;
}

}  // namespace

Result<> control_lock(Task& task, int fd, int command, UserInOut<flock> argument) {
  Ref<File> file = TRY(lockable_file(task, fd));
  flock given = TRY(argument.load());
  FileLock lock = TRY(decode(*file, given));
  bool is_record = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
  if (is_record) {
    lock.owner = &task.process();
    lock.pid = task.process().pid();
  } else {
    if (given.l_pid != 0) return Error(EINVAL);
    lock.kind = FileLock::Kind::kOpenFile;
    lock.owner = file.get();
  }

  if (command == F_GETLK || command == F_OFD_GETLK) {
    if (lock.type == F_UNLCK) return Error(EINVAL);
    InodeExtras* extras = file->inode()->extras();
    auto conflict = extras ? extras->locks.find_conflict(lock) : std::nullopt;
    given.l_type = F_UNLCK;
    return argument.store(conflict ? encode(*conflict) : given);
  }

  if ((lock.type == F_RDLCK && !file->readable()) || (lock.type == F_WRLCK && !file->writable())) {
    return Error(EBADF);
  }
  LockTable& locks = *TRY(locks_of(*file));
  if (!is_record) file->expose_last_close();
  TRY(command == F_SETLKW || command == F_OFD_SETLKW ? locks.set(lock) : locks.try_set(lock));
  if (!is_record || lock.type == F_UNLCK) return {};

  // Another thread may have closed the descriptor meanwhile, and so missed this lock.
  Result<> noted = note_record_locks(task.process(), *file->inode());
  if (noted && task.fds().get(fd)->get() != file.get()) noted = Error(EBADF);
  if (!noted) locks.release_all(lock.owner);
  return noted;
}

REPEATABLE_SYSCALL(flock, int fd, int operation) {
  int kind = operation & ~LOCK_NB;
  if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN) return Error(EINVAL);
  Ref<File> file = TRY(lockable_file(task, fd));
  LockTable& locks = *TRY(locks_of(*file));
  int type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
  FileLock lock = {FileLock::Kind::kFlock, type, file.get()};
  if (type != F_UNLCK) file->expose_last_close();

  Result<> taken = locks.try_set(lock);
  if (taken.error() != EAGAIN) return zero_or_error(taken);
  // A conversion that has to wait gives up the old lock, or two such would wait for each other.
  TRY(locks.try_set({FileLock::Kind::kFlock, F_UNLCK, file.get()}));
  return zero_or_error(operation & LOCK_NB ? taken : locks.set(lock));
}
