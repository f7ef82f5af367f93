#include "kernel/tty/pseudo_terminal.hh"

#include <linux/major.h>

#include "fs/devfs/devpts.hh"
#include "fs/vfs/special_node.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/tty/terminal.hh"

namespace {

// What a flush leaves of the output that the master has been offered, as on Linux.
constexpr size_t kKeptByFlush = 4095;

constexpr char kStopKey = 'S' - '@', kStartKey = 'Q' - '@';

// A terminal whose keyboard and screen are a file, the master.
class PseudoTerminal final : public Terminal {
 public:
  static Result<Ref<PseudoTerminal>> create();
  explicit PseudoTerminal(u32 index)
      : Terminal(device_number(UNIX98_PTY_SLAVE_MAJOR, index), CS8 | CREAD, 38400) {}

  Result<size_t> read_output(File& master, IoBuffer& to);
  Result<size_t> write_input(File& master, IoBuffer& from);
  u32 poll_master(Poller* poller);
  Result<long> control_master(File& master, u32 request, u64 argument);
  void close_master();

 private:
  u32 index() const { return minor_of(device()); }
  Result<> admit_file() override;
  void file_closed() override;
  bool notices_last_close() const override { return true; }
  void expire() override;

  size_t output_room() const override { return output_.room(); }
  void append(std::string_view text) override { output_.push(text); }
  void deliver_output() override;
  void discard_output() override {
    delivered_ = std::min(delivered_, kKeptByFlush);
    output_.drop_back(output_.size() - delivered_);
  }
  Result<> adapt(termios2& wanted, const termios2& old) override;
  void report(u8 event) override;
  Result<long> control_line(u32 request, u64 argument) override;

  Result<size_t> take_output(IoBuffer& to);
  Result<long> open_peer(File& master, int flags);
  void set_packet_mode(bool on);
  Result<> flush_master(u64 queues);
  Result<> control_master_flow(u64 action);

  bool locked_ = true;
  unsigned slave_files_ = 0;
  bool slaves_closed_ = false;  // there were slave files, and all are closed
  bool in_packet_mode_ = false;
  std::atomic<bool> input_suspended_ = false;
  u8 events_ = 0;         // for the master's next read, in packet mode
  size_t delivered_ = 0;  // how much of the output the master can read
  WaitQueue output_ready_;
  Ring<char, 16384> output_;
};

// It counts no references.
std::array<std::atomic<PseudoTerminal*>, kMaxPseudoTerminals> terminals;
SpinLock creation_lock;

Result<Ref<PseudoTerminal>> PseudoTerminal::create() {
  Holding holding(creation_lock);
  u32 index =
      std::ranges::find_if(terminals, [](auto& slot) { return !slot.load(); }) - terminals.begin();
  if (index == kMaxPseudoTerminals) return Error(ENOSPC);
  auto terminal = TRY(make_ref<PseudoTerminal>(index));
  terminals[index].store(terminal.get(), release);
  return terminal;
}

void PseudoTerminal::expire() { terminals[index()].store(nullptr, release); }

Result<> PseudoTerminal::admit_file() {
  if (locked_) return Error(EIO);
  slave_files_++;
  slaves_closed_ = false;
  return {};
}

void PseudoTerminal::file_closed() {
  Holding holding(lock_);
  slaves_closed_ = --slave_files_ == 0;
  if (!slaves_closed_) return;
  output_ready_.wake_all();
  input_drained_.wake_all();
}

void PseudoTerminal::close_master() {
  locked_ = true;
  remove_slave_node(device());
  hang_up();
}

void PseudoTerminal::deliver_output() {
  if (std::exchange(delivered_, output_.size()) != output_.size())
    output_ready_.wake_all(kInputReady);
}

Result<> PseudoTerminal::adapt(termios2& wanted, const termios2& old) {
  auto has_usual_flow_control = [](const termios2& modes) {
    return modes.c_iflag & IXON && modes.c_cc[VSTOP] == kStopKey && modes.c_cc[VSTART] == kStartKey;
  };
  if (has_usual_flow_control(wanted) != has_usual_flow_control(old))
    report(has_usual_flow_control(wanted) ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP);
  if ((wanted.c_lflag | old.c_lflag) & EXTPROC) report(TIOCPKT_IOCTL);
  wanted.c_cflag = (wanted.c_cflag & ~(CSIZE | PARENB)) | CS8 | CREAD;
  return {};
}

// An event cancels its opposite.
void PseudoTerminal::report(u8 event) {
  if (!in_packet_mode_) return;
  u8 old = events_;
  for (int pair : {TIOCPKT_STOP | TIOCPKT_START, TIOCPKT_DOSTOP | TIOCPKT_NOSTOP}) {
    if (event & pair) events_ &= ~pair;
  }
  events_ |= event;
  if (!old) output_ready_.wake_all(kInputReady | POLLPRI);
}

void PseudoTerminal::set_packet_mode(bool on) {
  Holding holding(lock_);
  in_packet_mode_ = on;
  if (!on) events_ = 0;
}

// There is no line, so a break does nothing and the rest have no meaning, as on Linux.
Result<long> PseudoTerminal::control_line(u32 request, u64) {
  static constexpr u32 kBreaks[] = {TCSBRK, TCSBRKP, TIOCSBRK, TIOCCBRK};
  static constexpr u32 kMeaningless[] = {
      TIOCMGET, TIOCMSET, TIOCMBIS, TIOCMBIC,   TIOCMIWAIT, TIOCGSERIAL, TIOCSSERIAL, TIOCGICOUNT,
      TIOCPKT,  TIOCGPKT, TIOCGPTN, TIOCGPTLCK, TIOCSPTLCK, TIOCSIG,     TIOCNOTTY};
  if (std::ranges::count(kBreaks, request)) return 0;
  if (request == TIOCGPTPEER) return Error(EIO);
  return std::ranges::count(kMeaningless, request) ? Error(ENOTTY) : refuse_request(request);
}

// In packet mode a read gives one byte of events, or else a zero and then data.
Result<size_t> PseudoTerminal::take_output(IoBuffer& to) {
  if (in_packet_mode_) TRY(to.put(&events_, sizeof events_));
  if (std::exchange(events_, 0)) return to.done();
  Result<> copied;
  while (copied && to.remaining() && delivered_) {
    size_t count = std::min({to.remaining(), output_.front_run().size(), delivered_});
    if ((copied = to.put(output_.front_run().data(), count)))
      output_.drop_front(count), delivered_ -= count;
  }
  output_drained_.wake_all(kOutputReady);
  return to.done_or(copied.error());
}

Result<size_t> PseudoTerminal::read_output(File& master, IoBuffer& to) {
  Blocking blocking(master, to);
  while (to.remaining()) {
    if (Holding holding(lock_); delivered_ || events_) {
      return take_output(to);
    } else if (slaves_closed_) {
      return Error(EIO);
    }
    TRY(blocking.until(output_ready_, [&] { return poll_master(nullptr) & (POLLIN | POLLHUP); }));
  }
  return 0;
}

Result<size_t> PseudoTerminal::write_input(File& master, IoBuffer& from) {
  Blocking blocking(master, from);
  auto input_batch = [&]() -> Result<> {
    char bytes[1024];
    size_t count = std::min(sizeof bytes, from.remaining());
    TRY(IoBuffer(from).get(bytes, count));
    size_t taken = input_suspended_ ? 0 : receive({bytes, count});
    from.skip(taken);
    if (taken) return from.remaining() ? blocking.pause() : Result<>();
    return blocking.until(input_drained_, [&] { return poll_master(nullptr) & POLLOUT; });
  };
  while (from.remaining()) {
    if (Result<> typed = input_batch(); !typed) return from.done_or(typed.error());
  }
  return from.done();
}

u32 PseudoTerminal::poll_master(Poller* poller) {
  watch_both_ways(poller, output_ready_, input_drained_);
  Holding holding(lock_);
  return (delivered_ ? kInputReady : 0) | (events_ ? kInputReady | POLLPRI : 0) |
         (can_receive() && !input_suspended_ ? kOutputReady : 0) | (slaves_closed_ ? POLLHUP : 0);
}

// The master's input is the terminal's output, and the reverse.
Result<> PseudoTerminal::flush_master(u64 queues) {
  if (queues != TCIFLUSH && queues != TCOFLUSH && queues != TCIOFLUSH) return Error(EINVAL);
  Holding holding(lock_);
  if (queues != TCIFLUSH) discard_typing();
  if (queues != TCOFLUSH) output_.drop_front(std::exchange(delivered_, 0));
  output_drained_.wake_all(kOutputReady);
  return {};
}

Result<> PseudoTerminal::control_master_flow(u64 action) {
  if (action == TCIOFF || action == TCION) {
    receive({action == TCIOFF ? &kStopKey : &kStartKey, 1});
    return {};
  }
  if (action != TCOOFF && action != TCOON) return Error(EINVAL);
  input_suspended_ = action == TCOOFF;
  input_drained_.wake_all(kOutputReady);
  return {};
}

// It takes no path, so it works where /dev cannot be seen.
Result<long> PseudoTerminal::open_peer(File& master, int flags) {
  flags &= O_ACCMODE | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
  FdReservation slot = TRY(current_task().fds().reserve(flags));
  Path own_path = TRY(master.path());
  PathRef node(TRY(find_slave_node(device(), &own_path)));
  Ref<File> file = TRY(open(flags));
  file->set_path(std::move(node));
  return slot.install(std::move(file));
}

Result<long> PseudoTerminal::control_master(File& master, u32 request, u64 argument) {
  switch (request) {
    case FIONREAD: return answer<int>(argument, (Holding(lock_), size_t(delivered_)));
    case TIOCPKT: set_packet_mode(TRY(UserIn<int>(argument).load())); return 0;
    case TIOCGPKT: return answer<int>(argument, in_packet_mode_);
    case TIOCGPTN: return answer(argument, index());
    case TIOCGPTLCK: return answer<int>(argument, locked_);
    case TIOCSPTLCK: locked_ = TRY(UserIn<int>(argument).load()); return 0;
    case TIOCSIG:
      if (argument != SIGINT && argument != SIGQUIT && argument != SIGTSTP) return Error(EINVAL);
      signal_foreground(argument);
      return 0;
    case TIOCGPTPEER: return open_peer(master, static_cast<int>(argument));
    case TCFLSH: return zero_or_error(flush_master(argument));
    case TCXONC: return zero_or_error(control_master_flow(argument));
    case TIOCSCTTY:
    case TIOCSPGRP: return ioctl(request, argument);
  }
  return control_device(request, argument);
}

class Master final : public File, public SlabAllocated<Master> {
 public:
  Master(PseudoTerminal& terminal, int flags)
      : File(flags, LastClose::kObserved), terminal_(terminal) {}

  const FileType& file_type() const override { return kTerminalFile; }
  Result<size_t> read(IoBuffer& to) override { return terminal_->read_output(*this, to); }
  Result<size_t> write(IoBuffer& from) override { return terminal_->write_input(*this, from); }
  u32 poll(Poller* poller) override { return terminal_->poll_master(poller); }
  Result<long> ioctl(u32 request, u64 argument) override {
    return terminal_->control_master(*this, request, argument);
  }

 private:
  void closed() override { terminal_->close_master(); }

  Ref<PseudoTerminal> terminal_;
};

Result<Ref<File>> open_slave(u32 device, int flags) {
  // Acquire: pairs with create().
  auto terminal = Ref<PseudoTerminal>::upgrade(terminals[minor_of(device)].load(acquire));
  if (!terminal) return Error(EIO);
  // The caller may have kept the node of an earlier terminal with this number.
  Result<Path> node = find_slave_node(device);
  if (!node || !node->inode->permit(current_task().credentials(), access_for(flags)))
    return Error(EIO);
  return terminal->open(flags);
}

}  // namespace

Result<Ref<File>> open_pseudo_terminal_master(u32, int flags) {
  Ref<PseudoTerminal> terminal = TRY(PseudoTerminal::create());
  Ref<File> master = TRY(make_ref<Master>(*terminal, flags));
  TRY(add_slave_node(terminal->device()));
  return master;
}

u32 count_pseudo_terminals() {
  return std::ranges::count_if(terminals, [](auto& slot) { return slot.load() != nullptr; });
}

void register_pseudo_terminal_slaves() {
  register_driver(device_number(UNIX98_PTY_SLAVE_MAJOR, 0), kMaxPseudoTerminals, open_slave);
}
