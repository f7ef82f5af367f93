// Opening a terminal, and moving bytes through it.
#include "kernel/tty/terminal.hh"

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/signal/signal.hh"

namespace {

constexpr size_t kInputBatch = 1024;

class TerminalFile final : public File, public SlabAllocated<TerminalFile> {
 public:
  TerminalFile(Terminal& terminal, int flags, bool watched)
      : File(flags, watched ? LastClose::kObserved : LastClose::kUnobserved), terminal_(terminal) {}

  const FileType& file_type() const override { return kTerminalFile; }
  Result<size_t> read(IoBuffer& to) override { return terminal_->read(*this, to); }
  Result<size_t> write(IoBuffer& from) override { return terminal_->write(*this, from); }
  u32 poll(Poller* poller) override { return terminal_->poll(poller); }
  Result<long> ioctl(u32 request, u64 argument) override {
    return terminal_->ioctl(request, argument);
  }

  bool is_admitted = false;  // the terminal counts it

 private:
  void closed() override {
    if (is_admitted) terminal_->file_closed();
  }

  Ref<Terminal> terminal_;
};

}  // namespace

Terminal::Terminal(u32 device, tcflag_t control_modes, speed_t speed)
    : Refcounted(Mode::kEager), device_(device), discipline_(*this, control_modes, speed) {}

Result<Ref<File>> Terminal::open(int flags) {
  if (exclusive_ && !current_task().credentials().can(CAP_SYS_ADMIN)) return Error(EBUSY);
  Ref<TerminalFile> file = TRY(make_ref<TerminalFile>(*this, flags, notices_last_close()));
  if (Holding holding(lock_); true) TRY(admit_file());
  file->is_admitted = true;
  if (!(flags & O_NOCTTY) && file->readable())
    static_cast<void>(adopt(current_task().process(), false));
  return Ref<File>(std::move(file));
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
  size_t count = std::min(typed.size(), pending_input_.room());
  pending_input_.push(typed);
  process_input();
  return count;
}

void Terminal::receive_damaged(char byte, bool is_break) {
  if (!is_break && !discipline_.input(INPCK)) return static_cast<void>(receive({&byte, 1}));
  Holding holding(lock_);
  if (is_break && discipline_.input(BRKINT) && !discipline_.input(IGNBRK)) {
    if (!discipline_.local(NOFLSH)) discard_input();
    return signal_foreground(SIGINT);
  }
  discipline_.receive_damaged(byte, is_break);
  if (discipline_.readable(1)) input_ready_.wake_all(kInputReady);
}

// Signals and wake-ups come once at the end, or each byte could cost a walk over all processes.
void Terminal::process_input() {
  AtExit watch_backlog([&] {
    if (was_backed_up_ == pending_input_.empty()) throttle(was_backed_up_ = !was_backed_up_);
  });
  if (pending_input_.empty()) return;
  u64 signals = 0;
  for (size_t left = std::min(pending_input_.size(), kInputBatch);
       left && discipline_.can_receive(); left--, pending_input_.drop_front(1)) {
    if (int signal = discipline_.signal_for(pending_input_[0])) {
      signals |= u64{1} << signal;
      if (!discipline_.local(NOFLSH)) flush_output(), report(TIOCPKT_FLUSHREAD);
    }
    discipline_.receive(pending_input_[0], output_room());
    note_flow();
  }
  for (unsigned signal : SetBits(signals)) signal_foreground(static_cast<int>(signal));
  finish_output();
  if (discipline_.readable(1)) input_ready_.wake_all(kInputReady);
  input_drained_.wake_all(kOutputReady);
}

void Terminal::catch_up_on_input() {
  auto process_more = [this] {
    Holding holding(lock_);
    bool has_more = !pending_input_.empty() && discipline_.can_receive();
    if (has_more) process_input();
    return has_more;
  };
  for (Ref<Terminal> held(*this); process_more();) yield_point();
}

void Terminal::discard_typing() {
  pending_input_.clear();
  process_input();
  input_drained_.wake_all(kOutputReady);
}

void Terminal::discard_input() {
  discipline_.discard_input();
  discard_typing();
  report(TIOCPKT_FLUSHREAD);
}

Terminal::ReadTimeouts Terminal::read_timeouts() {
  Holding holding(lock_);
  if (discipline_.local(ICANON)) return {};
  const cc_t* settings = discipline_.settings().c_cc;
  Nanoseconds time = settings[VTIME] * kSecond / 10;
  if (settings[VMIN] == 0) return {.for_first_byte = time};
  return {.minimum = settings[VMIN], .between_bytes = time ? time : kForever};
}

// Returns true if it took a whole line, or an end of file.
Result<bool> Terminal::take_input(IoBuffer& to) {
  Holding holding(lock_);
  if (!discipline_.readable(1)) return false;
  TRY(discipline_.read(to.remaining(),
                       [&](std::string_view bytes) { return to.put(bytes.data(), bytes.size()); }));
  process_input();
  return discipline_.local(ICANON);
}

Result<size_t> Terminal::read(File& file, IoBuffer& to) {
  Ref<File> held = TRY(file.hold());
  const ReadTimeouts timeouts = read_timeouts();
  auto has_news = [&] { return Holding(lock_), hung_up_ || discipline_.readable(1); };

  while (to.remaining() && !hung_up_) {
    if (to.done() == 0) TRY(check_foreground(SIGTTIN));
    Result<bool> finished = take_input(to);
    if (!finished) return to.done_or(finished.error());
    catch_up_on_input();
    if (*finished) break;
    if (to.done() >= timeouts.minimum || !to.remaining()) break;

    Nanoseconds timeout = to.done() ? timeouts.between_bytes : timeouts.for_first_byte;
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

void Terminal::note_flow() {
  if (was_stopped_ == discipline_.stopped()) return;
  was_stopped_ = !was_stopped_;
  report(was_stopped_ ? TIOCPKT_STOP : TIOCPKT_START);
  may_have_room_ |= !was_stopped_;
}

void Terminal::flush_output() {
  discard_output();
  report(TIOCPKT_FLUSHWRITE);
  may_have_room_ = true;
}

void Terminal::finish_output() {
  note_flow();
  if (was_stopped_) return;
  deliver_output();
  if (std::exchange(may_have_room_, false)) output_drained_.wake_all(kOutputReady);
}

Result<size_t> Terminal::write(File& file, IoBuffer& from) {
  if (discipline_.local(TOSTOP)) TRY(check_foreground(SIGTTOU));
  Blocking blocking(file, from);
  auto send_batch = [&]() -> Result<> {
    if (hung_up_) return Error(EIO);
    char bytes[kLargestWriteBatch];
    size_t count = std::min(write_batch(), from.remaining());
    TRY(IoBuffer(from).get(bytes, count));

    size_t sent = 0;
    if (Holding holding(lock_); accepts_output()) {
      sent = discipline_.write({bytes, count}, output_room());
      finish_output();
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
