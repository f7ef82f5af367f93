#include "kernel/process/pidfd.hh"

#include <linux/pidfd.h>

#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/pid_namespace.hh"
#include "kernel/task/targets.hh"

namespace {

// These are newer than the headers: PIDFD_THREAD, and the scopes of pidfd_send_signal.
constexpr unsigned kThreadFlag = O_EXCL;
enum Scope : u8 { kThread = 1, kProcess = 2, kProcessGroup = 4 };

}  // namespace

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

Result<Ref<File>> ProcessFile::reopen(int flags) {
  return make_ref<ProcessFile>(*process_, flags & (O_ACCMODE | O_NONBLOCK));
}

void ProcessFile::print_details(TextSink& text) {
  text.print("Pid:\t%d\n", process() ? process_->pid() : -1);
}

u32 ProcessFile::poll(Poller* poller) {
  if (poller) poller->watch(process_->changed);
  if (!process_->is_zombie()) return 0;
  return POLLIN | POLLRDNORM | (process() ? 0 : POLLHUP);
}

REPEATABLE_SYSCALL(pidfd_open, int pid, unsigned flags) {
  if (pid <= 0 || flags & ~(PIDFD_NONBLOCK | kThreadFlag)) return Error(EINVAL);
  if (flags & kThreadFlag)
    return UNIMPLEMENTED(EINVAL, "clone clone3 pidfd_open", "descriptors for single threads");
  pid = id_from_caller(pid);
  Ref<Process> process = Ref<Process>::upgrade(find_process(pid));
  if (!process) return Error(find_task(pid) ? EINVAL : ESRCH);
  return task.fds().add(TRY(make_ref<ProcessFile>(*process, flags | O_RDWR)), O_CLOEXEC);
}

REPEATABLE_SYSCALL(pidfd_getfd, int fd, int wanted, unsigned flags) {
  if (flags) return Error(EINVAL);
  Process& process = *TRY(TRY(ProcessFile::at(task, fd))->process());
  // Acquire: pairs with leave_process().
  Task* target = process.any_thread().get() ?: process.ended_first_thread.load(acquire);
  if (!target) return Error(ESRCH);
  Borrowed<FdTable> table = target->fd_table.borrow();
  // The check comes second, so that it covers a set-ID program that has just opened the file.
  Result<Borrowed<File>> file = table ? table->get_any(wanted) : Error(ESRCH);
  if (!may_inspect(task, *target, &Credentials::Ids::real)) return Error(EPERM);
  Ref<File> copy = TRY(file)->inherit();
  if (!copy) return Error(EBADF);
  return task.fds().add(std::move(copy), O_CLOEXEC);
}

SYSCALL(pidfd_send_signal, int fd, int signal, UserIn<siginfo_t> given, unsigned scope) {
  if (scope && scope != kThread && scope != kProcess && scope != kProcessGroup)
    return Error(EINVAL);
  File& file = *TRY(task.fds().get(fd));
  ProcessFile* handle = file.as<ProcessFile>();
  Result<Borrowed<Process>> target = handle ? handle->process() : process_shown_by(file);
  if (target.error() == EBADF) return Error(EBADF);

  siginfo_t info = signal_from(task, signal, scope == kThread ? SI_TKILL : SI_USER);
  if (given) {
    info = TRY(load_signal_info(given));
    if (info.si_signo != signal) return Error(EINVAL);
    TRY(check_origin(task, info, target && scope != kProcessGroup ? (*target)->pid() : 0));
  }
  Process& process = *TRY(target);
  if (!sees(task.process(), process)) return Error(EINVAL);
  if (scope == kThread) return zero_or_error(send_to_thread(task, 0, process.pid(), info));
  if (scope == kProcessGroup) return zero_or_error(send_to_group(task, process.pid(), info));
  return zero_or_error(send_as_user(task, process, info));
}
