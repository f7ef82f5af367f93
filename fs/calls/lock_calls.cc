#include "fs/calls/lock_calls.hh"

#include <linux/fs.h>

#include "fs/vfs/inode_extras.hh"
#include "fs/vfs/regular_file.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/pid_namespace.hh"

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
  FileLock lock = {.type = static_cast<u8>(given.l_type), .start = static_cast<u64>(start)};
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
  result.l_pid = lock.pid > 0 ? id_for_caller(lock.pid) : lock.pid;
  return result;
}

// Null if the file has never been locked.
[[gnu::always_inline]] inline LockSet* find_set(File& file, const FileLock& lock) {
  Inode* inode = file.any_inode();
  InodeExtras* extras = inode ? inode->extras() : nullptr;
  return extras ? &extras->locks.set_for(lock) : nullptr;
}

[[gnu::noinline]] Result<LockSet*> make_set(File& file, const FileLock& lock) {
  Result<Inode*> inode = file.inode() ? file.inode() : file.make_inode();
  if (!inode) return Error(ENOLCK);
  Result<InodeExtras*> extras = (*inode)->make_extras();
  if (!extras) return Error(ENOLCK);
  return &(*extras)->locks.set_for(lock);
}

// The file is borrowed, and `held` gets a reference only if the call needs one. It may then sleep.
[[gnu::noinline]] Result<> ask_for_lock(File& file, Ref<File>& held, const FileLock& lock,
                                        bool may_wait) {
  LockSet* locks = find_set(file, lock);
  if (!locks && lock.type == F_UNLCK) return {};
  if (!locks) locks = TRY(make_set(file, lock));
  Result<bool> changes = locks->may_change(lock);
  if (changes ? !*changes : !may_wait) return Error(changes.error());

  // An open file's lock must be in place before its last close.
  if (lock.kind != FileLock::Kind::kRecord && lock.type != F_UNLCK) {
    if (!held) held = TRY(file.hold());
    file.expose_last_close();
  }
  Result<> outcome = locks->try_set(lock);
  if (outcome.error() != EAGAIN || !may_wait) return outcome;
  if (!held) held = TRY(file.hold());
  return locks->set(lock);
}

// An open file's last close recalls its leases, so a lock under one cannot outlast it.
[[gnu::always_inline]] inline Result<> set_lock(File& file, Ref<File>& held, const FileLock& lock,
                                                bool may_wait) {
  LockSet* locks = find_set(file, lock);
  if (locks && locks->try_under_lease(lock)) return {};
  return ask_for_lock(file, held, lock, may_wait);
}

// Closing any descriptor of a file drops the table's record locks on it.
const Hook release_at_close(descriptor_close_hooks, [](u64 table_id, File& file) {
  if (file.flags() & O_PATH) return;
  file.any_inode()->extras()->locks.ranges.release_all(table_id);
  Task* task = running_task();
  if (task && task->fd_table && task->fds().id() == table_id) file.descriptor_closed();
});

}  // namespace

Result<> control_lock(Task& task, int fd, int command, UserInOut<flock> argument) {
  File* file = TRY(task.fds().get(fd)).get();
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
    lock.owner = task.fds().id();
    lock.pid = task.process().pid();
  } else {
    if (given.l_pid != 0) return Error(EINVAL);
    lock.kind = FileLock::Kind::kOpenFile;
    lock.owner = FileLock::owner_for(*file);
  }

  if (only_asks) {
    LockSet* locks = find_set(*file, lock);
    auto find = lock.type == F_UNLCK ? &LockSet::find_own : &LockSet::find_conflict;
    auto found = locks ? (locks->*find)(lock) : std::nullopt;
    given.l_type = F_UNLCK;
    return argument.store(found ? encode(*found) : given);
  }

  Ref<File> held;
  TRY(set_lock(*file, held, lock, command == F_SETLKW || command == F_OFD_SETLKW));
  if (!is_record || lock.type == F_UNLCK || task.fds().get(fd)->get() == file) return {};

  // Another thread has closed the descriptor meanwhile, and may have missed this lock.
  find_set(*file, lock)->release_all(lock.owner);
  return Error(EBADF);
}

REPEATABLE_SYSCALL(flock, int fd, int operation) {
  if (operation & LOCK_MAND) return UNIMPLEMENTED(EINVAL, "flock", "mandatory locks");
  int kind = operation & ~LOCK_NB;
  if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN) return Error(EINVAL);
  File& file = *TRY(task.fds().get(fd));
  if (kind != LOCK_UN && !file.readable() && !file.writable()) return Error(EBADF);
  u8 type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
  FileLock lock = {FileLock::Kind::kFlock, type, task.process().pid(), FileLock::owner_for(file)};

  Ref<File> held;
  Result<> taken = set_lock(file, held, lock, false);
  if (taken.error() != EAGAIN) return zero_or_error(taken);
  // A conversion that has to wait gives up the old lock, or two such would wait for each other.
  find_set(file, lock)->release_all(lock.owner);
  return zero_or_error(operation & LOCK_NB ? taken : ask_for_lock(file, held, lock, true));
}
