#include "kernel/ipc/events/eventfd.hh"

#include "kernel/syscall/syscall.hh"

REPEATABLE_SYSCALL(eventfd2, u32 count, int flags) {
  if (flags & ~(O_CLOEXEC | O_NONBLOCK | EFD_SEMAPHORE)) return Error(EINVAL);
  return task.fds().add(TRY(make_ref<EventCounter>(count, flags)), flags);
}

REPEATABLE_SYSCALL(eventfd, u32 count) { return sys_eventfd2(task, count, 0); }
