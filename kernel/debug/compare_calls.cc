// kcmp: whether two tasks share a file, memory, descriptors and the like.
#include <linux/kcmp.h>

#include "kernel/ipc/epoll/epoll.hh"
#include "kernel/random/random.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

// Objects have an order, for sorting, but it must not tell where they are in memory.
u64 disguise(const void* object, int kind) {
  static constinit std::array<std::atomic<u64>, KCMP_TYPES> keys{};
  if (u64 unset = keys[kind].load(); unset == 0)
    keys[kind].compare_exchange_strong(unset, random_word() | 1);
  u64 key = keys[kind].load();
  return (reinterpret_cast<u64>(object) ^ std::rotl(key, 32)) * key;
}

long compare(const void* one, const void* other, int kind) {
  if (one == other) return 0;
  return disguise(one, kind) < disguise(other, kind) ? 1 : 2;
}

Result<Borrowed<File>> file_of(const Task& task, u32 fd) {
  Borrowed<FdTable> table = task.fd_table.borrow();
  if (!table) return Error(EBADF);
  return table->get_any(static_cast<int>(fd));
}

Result<const void*> resource_of(const Task& task, int kind, u32 fd) {
  switch (kind) {
    case KCMP_FILE: return TRY(file_of(task, fd)).get();
    case KCMP_VM: return space_in_use_by(task).get();
    case KCMP_FILES: return task.fd_table.borrow().get();
    case KCMP_FS: return task.fs_context.borrow().get();
    case KCMP_SIGHAND: return task.process().signals.actions.identity();
    case KCMP_IO: return task.io_priority ? &task : nullptr;
    case KCMP_SYSVSEM: return task.undo_list ?: task.process().undo_list.load();
    default: return Error(EINVAL);
  }
}

Result<long> compare_with_item(const Task& one, u32 fd, const Task& other,
                               UserIn<kcmp_epoll_slot> given) {
  kcmp_epoll_slot slot = TRY(given.load());
  Ref<File> file = TRY(TRY(file_of(one, fd))->hold());
  Ref<File> watcher = TRY(TRY(file_of(other, slot.efd))->hold());
  Epoll* epoll = Epoll::of(*watcher);
  if (!epoll) return Error(EINVAL);
  Ref<File> watched = epoll->file_added_as(static_cast<int>(slot.tfd), slot.toff);
  if (!watched) return Error(ENOENT);
  return compare(file.get(), watched.get(), KCMP_FILE);
}

}  // namespace

SYSCALL(kcmp, int first_id, int second_id, int kind, u32 first_fd, u64 second_fd) {
  if (first_id <= 0 || second_id <= 0) return Error(ESRCH);
  Task &first = *TRY(task_named(task, first_id)), &second = *TRY(task_named(task, second_id));
  for (const Task* target : {&first, &second}) {
    if (!may_inspect(task, *target, &Credentials::Ids::real)) return Error(EPERM);
  }
  if (kind == KCMP_EPOLL_TFD)
    return compare_with_item(first, first_fd, second, UserIn<kcmp_epoll_slot>(second_fd));
  const void* one = TRY(resource_of(first, kind, first_fd));
  return compare(one, TRY(resource_of(second, kind, second_fd)), kind);
}
