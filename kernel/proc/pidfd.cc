#include "kernel/proc/pidfd.hh"

#include <linux/pidfd.h>

#include "fs/proc/tree.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/signal/routing.hh"

Result<Borrowed<ProcessFile>> ProcessFile::at(Task& task, int fd) {
  ProcessFile* file = TRY(task.fds().get(fd))->as<ProcessFile>();
  if (!file) return Error(EBADF);
  return Borrowed(file);
}

Result<Borrowed<Process>> ProcessFile::process() const {
  Borrowed<Process> found = find_process(process_->pid());
  if (found.get() != process_.get()) return Error(ESRCH);
  return found;
}

u32 ProcessFile::poll(Poller* poller) {
  if (poller) poller->watch(process_->changed);
  if (!process_->is_zombie()) return 0;
  return POLLIN | POLLRDNORM | (process() ? 0 : POLLHUP);
}

REPEATABLE_SYSCALL(pidfd_open, int pid, unsigned flags) {
  if (pid <= 0 || flags & ~PIDFD_NONBLOCK) return Error(EINVAL);
  Ref<Process> process = Ref<Process>::upgrade(find_process(pid));
  if (!process) return Error(find_task(pid) ? EINVAL : ESRCH);
  return task.fds().add(TRY(make_ref<ProcessFile>(*process, flags)), O_CLOEXEC);
}

SYSCALL(pidfd_send_signal, int fd, int signal, UserIn<siginfo_t> given, unsigned flags) {
  if (flags) return Error(EINVAL);
  File& file = *TRY(task.fds().get(fd));
  ProcessFile* handle = file.as<ProcessFile>();
  Borrowed<Process> target = TRY(handle ? handle->process() : proc::process_shown_by(file));
  siginfo_t info = given ? TRY(load_signal_info(task, given, signal, target->pid()))
                         : signal_from(task, signal, SI_USER);
  return zero_or_error(send_as_user(task, *target, info));
}
