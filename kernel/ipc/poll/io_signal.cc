// Signal-driven input and output: O_ASYNC, and SIGURG for a socket's urgent data.
#include "kernel/ipc/poll/io_signal.hh"

#include "kernel/ipc/poll/file_listener.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

// SIGIO says that the queue of the chosen signal has overflowed.
bool signal(auto& target, Process& process, u32 sender, const siginfo_t& info) {
  Credentials::Ids ids = user_ids_of(process);
  if (sender != 0 && sender != ids.real && sender != ids.saved) return false;
  if (!post_signal(target, info)) send_signal(target, SIGIO);
  return true;
}

void signal_owner(const File& file, const siginfo_t& info) {
  auto [owner, sender] = file.signal_owner.load(relaxed);
  if (owner == 0) return;
  if (owner < 0) {
    broadcast_signal(-owner, info.si_signo,
                     [&](Process& member) { return signal(member, member, sender, info); });
  } else if (file.signal_owner_type.load(relaxed) == F_OWNER_TID) {
    if (Borrowed<Task> task = find_task(owner)) signal(*task, task->process(), sender, info);
  } else if (Borrowed<Process> process = find_process_or_owner(owner)) {
    signal(*process, *process, sender, info);
  }
}

siginfo_t describe(int chosen, int reason, int fd) {
  if (chosen == 0) return blank_signal(SIGIO, SI_KERNEL);
  siginfo_t info = blank_signal(chosen, reason);
  // These signals give the small codes meanings of their own.
  for (int other : {SIGILL, SIGFPE, SIGSEGV, SIGBUS, SIGTRAP, SIGCHLD, SIGSYS}) {
    if (chosen == other) info.si_code = SI_SIGIO;
  }
  info.si_band = reason == POLL_OUT ? POLLOUT | POLLWRNORM | POLLWRBAND
                                    : POLLIN | POLLRDNORM | (reason == POLL_MSG ? POLLMSG : 0);
  info.si_fd = fd;
  return info;
}

class IoSignaller final : public FileListener, public SlabAllocated<IoSignaller> {
 public:
  explicit IoSignaller(File& file) : FileListener(file) {}

 private:
  void on_events(u32 events) override {
    // Room for output is news only to a file that is not open for input, or the signal would follow
    // every write.
    bool is_input = events & (POLLIN | POLLHUP);
    if ((is_input || (events & POLLOUT && !file.readable())) && file.flags() & FASYNC)
      send_io_signal(file, is_input ? POLL_IN : POLL_OUT, file.io_signal_fd.load(relaxed));
    if (events == POLLPRI) signal_owner(file, blank_signal(SIGURG, SI_KERNEL));
  }

  void file_closed(File&) override {
    cancel();
    retire();
  }
};

Result<> listen_to(File& file) {
  if (file.sends_io_signals.exchange(true)) return {};
  auto* signaller = new IoSignaller(file);
  if (!signaller) {
    file.sends_io_signals = false;
    return Error(ENOMEM);
  }
  file.expose_last_close();
  file.add_watcher(*signaller);
  signaller->listen(~0U);
  return {};
}

bool exists(int id) { return id > 0 && (find_process_or_owner(id) || find_group(id)); }

Result<long> set_owner(Task& task, File& file, f_owner_ex owner) {
  auto [type, id] = owner;
  if (type != F_OWNER_TID && type != F_OWNER_PID && type != F_OWNER_PGRP) return Error(EINVAL);
  id = id_from_caller(id);
  if (id != 0 && !exists(id)) return Error(ESRCH);
  Ref<File> held = TRY(file.hold());
  if (id != 0 && file.file_type().format == S_IFSOCK) TRY(listen_to(file));
  file.signal_owner_type.store(type, relaxed);
  file.signal_owner.store({type == F_OWNER_PGRP ? -id : id, task.credentials().user.effective},
                          relaxed);
  return 0;
}

// An owner that has gone reads as zero.
f_owner_ex owner_of(const File& file) {
  int id = file.signal_owner.load(relaxed).id;
  if (id < 0) return {F_OWNER_PGRP, find_group(-id) ? id_for_caller(-id) : 0};
  return {file.signal_owner_type.load(relaxed), find_process_or_owner(id) ? id_for_caller(id) : 0};
}

}  // namespace

Result<long> control_io_signals(Task& task, File& file, int command, u64 argument) {
  auto number = static_cast<int>(argument);
  switch (command) {
    case F_GETOWN: {
      auto [type, id] = owner_of(file);
      return type == F_OWNER_PGRP ? -id : id;
    }
    case F_SETOWN:
      if (number == INT32_MIN) return Error(EINVAL);
      if (number < 0) return set_owner(task, file, {F_OWNER_PGRP, -number});
      return set_owner(task, file, {F_OWNER_PID, number});
    case F_GETOWN_EX: return zero_or_error(UserOut<f_owner_ex>(argument).store(owner_of(file)));
    case F_SETOWN_EX: return set_owner(task, file, TRY(UserIn<f_owner_ex>(argument).load()));
    case F_GETSIG: return file.io_signal.load(relaxed);
    case F_SETSIG:
      if (number != 0 && !is_signal(number)) return Error(EINVAL);
      file.io_signal.store(number, relaxed);
      return 0;
  }
  return Error(EINVAL);
}

Result<> prepare_io_signals(File& file, int fd) {
  file.io_signal_fd.store(fd, relaxed);
  return listen_to(file);
}

void send_io_signal(const File& file, int reason, int fd) {
  signal_owner(file, describe(file.io_signal.load(relaxed), reason, fd));
}

void become_signal_owner_if_none(Task& task, File& file) {
  if (file.signal_owner.load(relaxed).id != 0) return;
  file.signal_owner_type.store(F_OWNER_PID, relaxed);
  file.signal_owner.store({task.process().pid(), task.credentials().user.effective}, relaxed);
}

void forget_signal_owner(File& file) {
  file.signal_owner.store({}, relaxed);
  file.io_signal.store(0, relaxed);
}
