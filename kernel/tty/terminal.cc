// Opening a terminal, and moving bytes through it.
#include "kernel/tty/terminal.hh"

#include "kernel/ipc/blocking.hh"
#include "kernel/ipc/timeout.hh"
#include "kernel/signal/signal.hh"

namespace {

class TerminalFile final : public File, public SlabAllocated<TerminalFile> {
 public:
  TerminalFile(Terminal& terminal, int flags, bool watched)
      : File(flags, watched ? LastClose::kObserved : LastClose::kUnobserved), terminal_(terminal) {}

  Kind kind() const override { return Kind::kTerminal; }
  Result<size_t> read(IoBuffer& to) override { return terminal_->read(*this, to); }
  Result<size_t> write(IoBuffer& from) override { return terminal_->write(*this, from); }
  u32 poll(Poller* poller) override { return terminal_->poll(poller); }
  Result<long> ioctl(u32 request, u64 argument) override {
    return terminal_->ioctl(request, argument);
  }

 private:
  void closed() override { terminal_->file_closed(); }

  Ref<Terminal> terminal_;
};

// A write holds the lock for this much at a time, which a serial line takes a while to send.
constexpr size_t kWriteBatch = 1024;

}  // namespace

Terminal::Terminal(u32 device, tcflag_t control_modes)
    : Refcounted(Mode::kEager), device_(device), discipline_(*this, control_modes) {}

Result<Ref<File>> Terminal::open(int flags) {
  if (exclusive_ && !current_task().credentials().privileged()) return Error(EBUSY);
  if (Holding holding(lock_); true) TRY(admit_file());
  Result<Ref<File>> file = make_ref<TerminalFile>(*this, flags, notices_last_close());
  if (!file) {
    file_closed();
  } else if (!(flags & O_NOCTTY) && (*file)->readable()) {
    static_cast<void>(adopt(current_task().process(), false));
  }
  return file;
}

void Terminal::hang_up() {
  Holding holding(lock_);
  hung_up_ = true;
  if (Borrowed<Process> leader = session_ ? find_process(session_->id()) : nullptr) {
    send_signal(*leader, SIGHUP);
    send_signal(*leader, SIGCONT);
  }
  input_ready_.wake_all();
  output_drained_.wake_all();
}

// Input.

size_t Terminal::receive(std::string_view typed) {
  Holding holding(lock_);
  size_t count = std::min(typed.size(), typed_.room());
  typed_.push(typed);
  digest_typing();
  return count;
}

void Terminal::digest_typing() {
  if (typed_.empty()) return;
  bool was_stopped = discipline_.stopped();
  for (; !typed_.empty() && discipline_.can_receive(); typed_.drop_front(1)) {
    if (int signal = discipline_.signal_for(typed_[0])) {
      signal_foreground(signal);
      if (!discipline_.local(NOFLSH)) discard_output();
    }
    discipline_.receive(typed_[0]);
  }
  if (discipline_.readable(1)) input_ready_.wake_all(kInputReady);
  if (was_stopped && !discipline_.stopped()) output_drained_.wake_all(kOutputReady);
  input_drained_.wake_all(kOutputReady);
}

void Terminal::discard_input() {
  typed_.clear();
  discipline_.discard_input();
  input_drained_.wake_all(kOutputReady);
}

Terminal::Patience Terminal::patience() {
  Holding holding(lock_);
  if (discipline_.canonical()) return {};
  const cc_t* settings = discipline_.settings().c_cc;
  Nanoseconds time = settings[VTIME] * kSecond / 10;
  if (settings[VMIN] == 0) return {.for_first_byte = time};
  return {.minimum = settings[VMIN], .between_bytes = time ? time : kForever};
}

// Returns true if it took a whole line, or an end of file.
Result<bool> Terminal::take_input(IoBuffer& to) {
  Holding holding(lock_);
  if (!discipline_.readable(1)) return false;
  char bytes[LineDiscipline::kInputCapacity];
  size_t count = discipline_.read({bytes, std::min(sizeof bytes, to.remaining())});
  digest_typing();
  TRY(to.put(bytes, count));
  return discipline_.canonical();
}

Result<size_t> Terminal::read(File& file, IoBuffer& to) {
  Ref<File> held = TRY(file.hold());
  const Patience patience = this->patience();
  auto has_news = [&] { return Holding(lock_), hung_up_ || discipline_.readable(1); };

  while (to.remaining() && !hung_up_) {
    if (to.done() == 0) TRY(check_foreground(SIGTTIN));
    Result<bool> finished = take_input(to);
    if (!finished || *finished) return to.done_or(finished.error());
    if (to.done() >= patience.minimum || !to.remaining()) break;

    Nanoseconds timeout = to.done() ? patience.between_bytes : patience.for_first_byte;
    if (timeout == 0) break;
    if (!file.may_wait(to)) return to.done_or(EAGAIN);
    Result<> waited = input_ready_.wait(has_news, deadline_after(timeout));
    if (waited.error() == ETIMEDOUT) break;
    if (!waited) return to.done_or(waited.error());
  }
  return to.done();
}

// Output.

bool Terminal::accepts_output() const {
  return !discipline_.stopped() && output_room() >= LineDiscipline::kMaxExpansion;
}

Result<size_t> Terminal::write(File& file, IoBuffer& from) {
  if (discipline_.local(TOSTOP)) TRY(check_foreground(SIGTTOU));
  Blocking blocking(file, from);
  auto send_batch = [&]() -> Result<> {
    if (hung_up_) return Error(EIO);
    char bytes[kWriteBatch];
    size_t count = std::min(sizeof bytes, from.remaining());
    TRY(IoBuffer(from).get(bytes, count));

    size_t sent = 0;
    if (Holding holding(lock_); accepts_output()) {
      sent = discipline_.write({bytes, count}, output_room());
    }
    from.skip(sent);
    if (!from.remaining()) return {};
    if (sent) return blocking.pause();
    return blocking.until(output_drained_,
                          [&] { return Holding(lock_), hung_up_ || accepts_output(); });
  };

  do {
    if (Result<> sent = send_batch(); !sent) return from.done_or(sent.error());
  } while (from.remaining());
  return from.done();
}

u32 Terminal::poll(Poller* poller) {
  watch_both_ways(poller, input_ready_, output_drained_);
  Holding holding(lock_);
  if (hung_up_) return kInputReady | kOutputReady | POLLERR | POLLHUP;
  const cc_t* settings = discipline_.settings().c_cc;
  size_t minimum = settings[VMIN] && !settings[VTIME] ? settings[VMIN] : 1;
  return (discipline_.readable(minimum) ? kInputReady : 0) | (accepts_output() ? kOutputReady : 0);
}
