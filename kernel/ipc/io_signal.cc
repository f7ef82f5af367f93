// Signal-driven input and output: O_ASYNC.
#include "kernel/ipc/subscription.hh"
#include "kernel/proc/targets.hh"
#include "kernel/signal/signal.hh"

namespace {

class IoSignaller final : public Subscription, public SlabAllocated<IoSignaller> {
 public:
  explicit IoSignaller(File& file) : Subscription(file) {}

 private:
  void happened(u32 events) override {
    // Room for output is news only to a file that is not open for input, or the signal would follow
    // every write.
    bool news = events & (POLLIN | POLLHUP) || (events & POLLOUT && !file.readable());
    auto [owner, sender] = file.signal_owner.load(relaxed);
    if (!news || !(file.flags() & FASYNC) || owner == 0) return;
    if (owner < 0) {
      broadcast_signal(SIGIO, [&](Process& process) {
        return process.group()->id() == -owner && signal(process, sender);
      });
    } else if (Borrowed<Process> process = find_process(owner)) {
      signal(*process, sender);
    }
  }

  static bool signal(Process& process, u32 sender) {
    Credentials::Ids target = user_ids_of(process);
    bool allowed = sender == 0 || sender == target.real || sender == target.saved;
    if (allowed) send_signal(process, SIGIO);
    return allowed;
  }

  void file_closed(File&) override {
    cancel();
    retire();
  }
};

}  // namespace

Result<> prepare_io_signals(File& file) {
  // A signal is sent under the lock of the queue that announces the event, so only files whose
  // queues sending a signal cannot reach may take part. Linux's other files send none either.
  using enum File::Kind;
  if (file.kind() != kPipe && file.kind() != kSocket && file.kind() != kTerminal) return {};
  if (file.sends_io_signals.exchange(true)) return {};
  auto* signaller = new IoSignaller(file);
  if (!signaller) {
    file.sends_io_signals = false;
    return Error(ENOMEM);
  }
  file.expose_last_close();
  file.add_watcher(*signaller);
  signaller->subscribe(~0U);
  return {};
}
