// The calls on an epoll.
#include "kernel/ipc/epoll/epoll_calls.hh"

#include <asm/ioctl.h>

#include "kernel/ipc/epoll/epoll.hh"
#include "kernel/ipc/poll/poll.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

Result<long> EpollFile::ioctl(u32 request, u64) {
  constexpr u32 kEpollRequests = 0x8a;
  if (_IOC_TYPE(request) == kEpollRequests) return UNIMPLEMENTED(EINVAL, "ioctl", "busy polling");
  return Error(EINVAL);
}

namespace {

// That a file is always ready comes before whatever else is wrong. One with no inode never is.
[[gnu::cold, gnu::noinline]] Error refuse(File& file, int error) {
  if (!file.inode()) return Error(error);
  struct Probe final : Poller {
    void watch(WaitQueue&) override { has_queue = true; }
    bool has_queue = false;
  } probe;
  file.poll(&probe);
  return Error(probe.has_queue ? error : EPERM);
}

// The additions that may sleep.
[[gnu::noinline]] Result<long> add_slowly(File& own, File& file, int fd, const epoll_event& event) {
  Ref<File> held_epoll = TRY(own.hold()), held_file = TRY(file.hold());
  Epoll& epoll = *Epoll::of(own);
  if (Epoll::of(file)) return zero_or_error(epoll.nest(file, fd, event));
  file.expose_last_close();
  for (;; relax()) {  // another call may still be exposing it
    Result<> outcome = epoll.control(EPOLL_CTL_ADD, file, fd, event);
    if (outcome.error() != EAGAIN) return outcome ? Result<long>(0) : refuse(file, outcome.error());
  }
}

Result<long> wait_for_events(Task& task, int fd, UserOut<epoll_event> to, int capacity,
                             Nanoseconds deadline) {
  if (capacity <= 0 || capacity > INT32_MAX / int{sizeof(epoll_event)}) return Error(EINVAL);
  if (!is_user_range(to.address(), capacity * sizeof(epoll_event))) return Error(EFAULT);
  Borrowed<File> file = TRY(task.fds().get_any(fd));
  EpollFile* own = file->as<EpollFile>();
  if (!own) return Error(file->flags() & O_PATH ? EBADF : EINVAL);
  return own->epoll->wait(*file, to, capacity, deadline);
}

}  // namespace

REPEATABLE_SYSCALL(epoll_create1, int flags) {
  if (flags & ~EPOLL_CLOEXEC) return Error(EINVAL);
  return task.fds().add(TRY(make_ref<EpollFile>(TRY(Epoll::create()))), flags);
}

REPEATABLE_SYSCALL(epoll_create, int size) {
  return size > 0 ? sys_epoll_create1(task, 0) : Error(EINVAL);
}

Result<long> control_epoll(Task& task, int epoll_fd, int operation, int fd,
                           const epoll_event& event) {
  constexpr u32 kWithExclusive =
      EPOLLIN | EPOLLOUT | kAlwaysReported | (kEpollModes & ~EPOLLONESHOT);
  // These are held before anything sleeps.
  FdTable& table = task.fds();
  File& own = *TRY(table.get_any(epoll_fd));
  EpollFile* set = own.as<EpollFile>();
  if (!set && own.flags() & O_PATH) return Error(EBADF);
  File& file = *TRY(table.get(fd));
  const FileType& type = file.file_type();
  if (type.format == S_IFREG || type.format == S_IFDIR) return Error(EPERM);
  if (!set || &own == &file) return refuse(file, EINVAL);
  bool is_epoll = &type == &EpollFile::kType;
  if (event.events & EPOLLEXCLUSIVE) {
    if (operation != EPOLL_CTL_ADD || is_epoll || event.events & ~kWithExclusive) {
      return refuse(file, EINVAL);
    }
  }
  bool nests = operation == EPOLL_CTL_ADD && is_epoll;
  Result<> outcome = nests ? Error(EAGAIN) : set->epoll->control(operation, file, fd, event);
  if (outcome) return 0;
  if (outcome.error() == EAGAIN) return add_slowly(own, file, fd, event);
  return refuse(file, outcome.error());
}

[[gnu::flatten]] REPEATABLE_SYSCALL(epoll_ctl, int epoll_fd, int operation, int fd,
                                    UserIn<epoll_event> address) {
  return control_epoll(task, epoll_fd, operation, fd, TRY(load_epoll_event(operation, address)));
}

[[gnu::flatten]] SYSCALL(epoll_wait, int fd, UserOut<epoll_event> to, int capacity, int timeout) {
  return wait_for_events(task, fd, to, capacity, deadline_from_milliseconds(timeout));
}

[[gnu::flatten]] SYSCALL(epoll_pwait, int fd, UserOut<epoll_event> to, int capacity, int timeout,
                         UserIn<SignalSet> mask, size_t mask_size) {
  TRY(use_mask_if_given(task, mask, mask_size));
  return sys_epoll_wait(task, fd, to, capacity, timeout);
}

SYSCALL(epoll_pwait2, int fd, UserOut<epoll_event> to, int capacity, UserIn<timespec> timeout,
        UserIn<SignalSet> mask, size_t mask_size) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  TRY(use_mask_if_given(task, mask, mask_size));
  return wait_for_events(task, fd, to, capacity, deadline);
}
