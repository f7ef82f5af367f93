#include "kernel/tty/pseudo_terminal.hh"

#include <linux/major.h>

#include "fs/devices.hh"
#include "fs/program.hh"
#include "kernel/ipc/blocking.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/tty/terminal.hh"

namespace {

constexpr u32 kMaxPseudoTerminals = 4096;

FixedText<24> slave_name(const char* directory, u32 index) {
  FixedText<24> name;
  name.print("%s/%u", directory, index);
  return name;
}

// A terminal whose keyboard and screen are a file, the master.
class PseudoTerminal final : public Terminal {
 public:
  static Result<Ref<PseudoTerminal>> create();
  explicit PseudoTerminal(u32 index)
      : Terminal(device_number(UNIX98_PTY_SLAVE_MAJOR, index), B38400 | CS8 | CREAD) {}

  Result<size_t> read_screen(File& master, IoBuffer& to);
  Result<size_t> type(File& master, IoBuffer& from);
  u32 poll_master(Poller* poller);
  Result<long> control_master(u32 request, u64 argument);
  void close_master();

 private:
  u32 index() const { return minor_of(device()); }
  Result<> admit_file() override;
  void file_closed() override;
  bool notices_last_close() const override { return true; }
  void expire() override;

  size_t output_room() const override { return screen_.room(); }
  void append(std::string_view text) override {
    screen_.push(text);
    screen_changed_.wake_all(kInputReady);
  }
  void discard_output() override {
    screen_.clear();
    output_drained_.wake_all(kOutputReady);
  }

  bool locked_ = true;
  unsigned slave_files_ = 0;
  bool deserted_ = false;  // there were slave files, and all are closed
  WaitQueue screen_changed_;
  Ring<char, 16384> screen_;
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
  deserted_ = false;
  return {};
}

void PseudoTerminal::file_closed() {
  Holding holding(lock_);
  deserted_ = --slave_files_ == 0;
  if (!deserted_) return;
  screen_changed_.wake_all();
  input_drained_.wake_all();
}

void PseudoTerminal::close_master() {
  locked_ = true;
  remove_device_node(slave_name("pts", index()).view());
  hang_up();
}

Result<size_t> PseudoTerminal::read_screen(File& master, IoBuffer& to) {
  Blocking blocking(master, to);
  while (to.remaining()) {
    if (Holding holding(lock_); !screen_.empty()) {
      Result<> copied;
      while (copied && to.remaining() && !screen_.empty()) {
        size_t count = std::min(to.remaining(), screen_.front_run().size());
        if ((copied = to.put(screen_.front_run().data(), count))) screen_.drop_front(count);
      }
      output_drained_.wake_all(kOutputReady);
      return to.done_or(copied.error());
    } else if (deserted_) {
      return Error(EIO);
    }
    TRY(blocking.until(screen_changed_, [&] { return poll_master(nullptr) & (POLLIN | POLLHUP); }));
  }
  return 0;
}

Result<size_t> PseudoTerminal::type(File& master, IoBuffer& from) {
  Blocking blocking(master, from);
  auto type_batch = [&]() -> Result<> {
    char bytes[1024];
    size_t count = std::min(sizeof bytes, from.remaining());
    TRY(IoBuffer(from).get(bytes, count));
    size_t taken = receive({bytes, count});
    from.skip(taken);
    if (taken) return from.remaining() ? blocking.pause() : Result<>();
    if (deserted_) return Error(EIO);
    return blocking.until(input_drained_,
                          [&] { return poll_master(nullptr) & (POLLOUT | POLLHUP); });
  };
  while (from.remaining()) {
    if (Result<> typed = type_batch(); !typed) return from.done_or(typed.error());
  }
  return from.done();
}

u32 PseudoTerminal::poll_master(Poller* poller) {
  watch_both_ways(poller, screen_changed_, input_drained_);
  Holding holding(lock_);
  return (screen_.empty() ? 0 : kInputReady) | (can_receive() ? kOutputReady : 0) |
         (deserted_ ? POLLHUP : 0);
}

Result<long> PseudoTerminal::control_master(u32 request, u64 argument) {
  switch (request) {
    case FIONREAD: return answer<int>(argument, (Holding(lock_), screen_.size()));
    case TIOCGPTN: return answer(argument, index());
    case TIOCGPTLCK: return answer<int>(argument, locked_);
    case TIOCSPTLCK: locked_ = TRY(UserIn<int>(argument).load()); return 0;
    case TIOCSIG:
      if (argument != SIGINT && argument != SIGQUIT && argument != SIGTSTP) return Error(EINVAL);
      signal_foreground(argument);
      return 0;
    case TIOCGPTPEER: {
      Task& task = current_task();
      int flags = argument & (O_ACCMODE | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
      auto path = slave_name("/dev/pts", index());
      return task.fds().add(TRY(open_path(task.fs(), task.credentials(), path.view(), flags, 0)),
                            flags);
    }
    case TCFLSH:  // the master's input is the terminal's output
      if (argument == TCIFLUSH || argument == TCOFLUSH) argument ^= TCIFLUSH ^ TCOFLUSH;
      break;
  }
  return control_device(request, argument);
}

class Master final : public File, public SlabAllocated<Master> {
 public:
  Master(PseudoTerminal& terminal, int flags)
      : File(flags, LastClose::kObserved), terminal_(terminal) {}

  Result<size_t> read(IoBuffer& to) override { return terminal_->read_screen(*this, to); }
  Result<size_t> write(IoBuffer& from) override { return terminal_->type(*this, from); }
  u32 poll(Poller* poller) override { return terminal_->poll_master(poller); }
  Result<long> ioctl(u32 request, u64 argument) override {
    return terminal_->control_master(request, argument);
  }

 private:
  void closed() override { terminal_->close_master(); }

  Ref<PseudoTerminal> terminal_;
};

Result<Ref<File>> open_slave(u32 device, int flags) {
  auto terminal = Ref<PseudoTerminal>::upgrade(terminals[minor_of(device)].load(acquire));
  if (!terminal) return Error(EIO);
  // The caller may have kept the node of an earlier terminal with this number.
  Result<Borrowed<Inode>> node = find_device_node(slave_name("pts", minor_of(device)).view());
  if (!node || !(*node)->permit(current_task().credentials(), access_for(flags))) return Error(EIO);
  return terminal->open(flags);
}

}  // namespace

Result<Ref<File>> open_pseudo_terminal_master(u32, int flags) {
  Ref<PseudoTerminal> terminal = TRY(PseudoTerminal::create());
  Ref<File> master = TRY(make_ref<Master>(*terminal, flags));
  const Credentials& owner = current_task().credentials();
  TRY(add_device_node(slave_name("pts", minor_of(terminal->device())).view(), terminal->device(),
                      0600, owner.user.fs, owner.group.fs));
  return master;
}

void register_pseudo_terminal_slaves() {
  register_driver(device_number(UNIX98_PTY_SLAVE_MAJOR, 0), kMaxPseudoTerminals, open_slave);
}
