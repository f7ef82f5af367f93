// signalfd: a file from which a task reads its own pending signals.
#include <linux/signalfd.h>

#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"

namespace {

signalfd_siginfo to_record(const siginfo_t& info) {
  signalfd_siginfo record{static_cast<u32>(info.si_signo), info.si_errno, info.si_code};
  bool from_kernel = info.si_code > 0 && info.si_code != SI_KERNEL;
  if (info.si_code == SI_SIGIO || (from_kernel && info.si_signo == SIGIO)) {
    record.ssi_band = info.si_band;
    record.ssi_fd = info.si_fd;
    return record;
  }
  if (info.si_code == SI_TIMER) {
    record.ssi_tid = info.si_tid;
    record.ssi_overrun = info.si_overrun;
  } else {
    record.ssi_pid = info.si_pid;
    record.ssi_uid = info.si_uid;
  }
  if (from_kernel) {  // about a child: faults cannot be left pending
    record.ssi_status = info.si_status;
    record.ssi_utime = info.si_utime;
    record.ssi_stime = info.si_stime;
  } else {
    record.ssi_int = info.si_int;
    record.ssi_ptr = reinterpret_cast<u64>(info.si_ptr);
  }
  return record;
}

// Passes news of one process's signals on to a file's pollers, which may outlive the process.
class Relay final : WaitQueue::Listener, public SlabAllocated<Relay> {
 public:
  Relay(Process& process, WaitQueue& pollers) : process_(process), pollers_(pollers) {
    process.signals.arrivals.add(*this);
  }
  ~Relay() { process_->signals.arrivals.remove(*this); }
  Process& process() const { return *process_; }

  ListLink<Relay> sibling;

 private:
  bool notify(u32) override {
    pollers_.wake_all(POLLIN | POLLRDNORM);
    return false;
  }

  Ref<Process> process_;
  WaitQueue& pollers_;
};

class SignalFile final : public File, public SlabAllocated<SignalFile> {
 public:
  static constexpr FileType kType = {.transfers = kMayRead};

  explicit SignalFile(int flags) : File(flags | O_RDWR, LastClose::kUnobserved) {}
  ~SignalFile() override {
    while (Relay* relay = relays_.lock()->pop_front()) delete relay;
  }
  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[signalfd]"}; }
  Result<u64> seek(i64, int) override { return 0; }

  void choose(Process& process, SignalSet signals) {
    signals_.store(signals);
    process.signals.arrivals.wake_all();
    pollers_.wake_all();
  }

  Result<size_t> read(IoBuffer& to) override {
    if (to.remaining() < sizeof(signalfd_siginfo)) return Error(EINVAL);
    Task& task = current_task();
    declare_interest(task.process(), signals_);
    Ref<File> held;
    while (to.remaining() >= sizeof(signalfd_siginfo)) {
      // A bad buffer must lose no signal.
      if (pending_signals(task, signals_) && !to.rest().put_zeros(sizeof(signalfd_siginfo)))
        return to.done_or(EFAULT);
      if (siginfo_t info; take_signal(task, signals_, info)) {
        signalfd_siginfo record = to_record(info);
        if (!to.put(&record, sizeof record)) return to.done_or(EFAULT);
        continue;
      }
      if (to.done() || !may_wait(to)) return to.done_or(EAGAIN);
      if (!held) held = TRY(hold());
      TRY(task.process().signals.arrivals.wait([&] { return pending_signals(task, signals_); }));
    }
    return to.done();
  }

  u32 poll(Poller* poller) override {
    Task& task = current_task();
    declare_interest(task.process(), signals_);
    if (poller) {
      poller->watch(pollers_);
      if (!relay_from(task.process())) return POLLERR;
    }
    return pending_signals(task, signals_) ? POLLIN | POLLRDNORM : 0;
  }

 private:
  Result<> relay_from(Process& process) {
    auto relays = relays_.lock();
    for (Relay& relay : *relays) {
      if (&relay.process() == &process) return {};
      if (!relay.process().is_zombie()) continue;
      relays->remove(&relay);
      delete &relay;
    }
    relays->push_front(TRY(or_no_memory(new Relay(process, pollers_))));
    return {};
  }

  std::atomic<SignalSet> signals_ = 0;
  WaitQueue pollers_;
  Guarded<List<Relay, &Relay::sibling>> relays_;
};

Result<long> open_or_change(Task& task, int fd, UserIn<SignalSet> set, size_t size, int flags) {
  SignalSet signals = TRY(load_signal_set(set, size));
  if (flags & ~(SFD_CLOEXEC | SFD_NONBLOCK)) return Error(EINVAL);
  if (fd == -1) {
    Ref<SignalFile> file = TRY(make_ref<SignalFile>(flags));
    file->choose(task.process(), signals);
    return task.fds().add(std::move(file), flags);
  }
  SignalFile* file = TRY(task.fds().get(fd))->as<SignalFile>();
  if (!file) return Error(EINVAL);
  file->choose(task.process(), signals);
  return fd;
}

}  // namespace

REPEATABLE_SYSCALL(signalfd, int fd, UserIn<SignalSet> set, size_t size) {
  return open_or_change(task, fd, set, size, 0);
}

REPEATABLE_SYSCALL(signalfd4, int fd, UserIn<SignalSet> set, size_t size, int flags) {
  return open_or_change(task, fd, set, size, flags);
}
