// The terminal on the machine's console, and /dev/tty.
#include <linux/major.h>

#include "fs/devfs/devices.hh"
#include "kernel/dev/console/console.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/task/task.hh"
#include "kernel/tty/pseudo_terminal.hh"
#include "kernel/tty/speeds.hh"
#include "kernel/tty/terminal.hh"

namespace {

constexpr u32 kSerialDevice = device_number(TTY_MAJOR, 64),
              kControllingDevice = device_number(TTYAUX_MAJOR, 0),
              kConsoleDevice = device_number(TTYAUX_MAJOR, 1);

class ConsoleTerminal final : public Terminal {
 public:
  ConsoleTerminal() : Terminal(kSerialDevice, CS8 | CREAD | HUPCL | CLOCAL, serial::line().speed) {}

  void take_byte(char byte, serial::Damage damage) {
    if (!(settings().c_cflag & CREAD)) return;
    if (damage != serial::Damage::kNone)
      return receive_damaged(byte, damage == serial::Damage::kBreak);
    receive({&byte, 1});
  }
  void wake_writers() { output_drained_.wake_all(kOutputReady); }

 private:
  void append(std::string_view text) override { console::write(text); }
  size_t output_room() const override { return console::room(); }
  size_t output_queued() const override { return console::bytes_queued(); }
  Result<> drain_output() override { return console::drain(); }
  void discard_output() override { console::discard(); }
  // Short enough that an emulator's port takes it all at once.
  size_t write_batch() const override { return 256; }
  Result<> adapt(termios2& wanted, const termios2& old) override;
  void throttle(bool backed_up) override;
  Result<long> control_line(u32 request, u64 argument) override;
  static Result<long> send_break(u64 tenths);
};

Result<> ConsoleTerminal::adapt(termios2& wanted, const termios2& old) {
  u32 speed = serial::line().speed;
  // As on Linux, what the port cannot do stays as it was, which the caller can read back.
  if (wanted.c_ospeed > serial::kTopSpeed || wanted.c_ospeed == 1) wanted.c_ospeed = speed;
  if (!(wanted.c_cflag & CLOCAL))
    static_cast<void>(UNIMPLEMENTED(EINVAL, "ioctl", "carrier detection: CLOCAL stays set"));
  tcflag_t modes = wanted.c_cflag;
  wanted.c_cflag = (modes & ~(CBAUD | CIBAUD)) | code_of_speed(wanted.c_ospeed) | CLOCAL;

  console::configure({.speed = wanted.c_ospeed ? wanted.c_ospeed : speed,
                      .data_bits = static_cast<u8>(5 + (modes & CSIZE) / CS6),
                      .two_stop_bits = (modes & CSTOPB) != 0,
                      .parity = (modes & PARENB) != 0,
                      .odd_parity = (modes & PARODD) != 0,
                      .fixed_parity = (modes & CMSPAR) != 0,
                      .waits_for_cts = (modes & CRTSCTS) != 0});
  // A speed of zero hangs up.
  if (!wanted.c_ospeed != !old.c_ospeed)
    serial::change_modem_lines(TIOCM_DTR | TIOCM_RTS, wanted.c_ospeed ? ~0 : 0);
  return {};
}

void ConsoleTerminal::throttle(bool backed_up) {
  char key = settings().c_cc[backed_up ? VSTOP : VSTART];
  if (key && settings().c_iflag & IXOFF) append({&key, 1});
  if (settings().c_cflag & CRTSCTS) serial::change_modem_lines(TIOCM_RTS, backed_up ? 0 : ~0);
}

Result<long> ConsoleTerminal::send_break(u64 tenths) {
  Nanoseconds length = tenths ? static_cast<u32>(tenths) * (kSecond / 10) : kSecond / 4;
  if (!console::drain()) return Error(EINTR);
  console::set_break(true);
  Result<> slept =
      sleep_for_condition([] { return false; }, deadline_after(length), Interrupt::kAnySignal);
  console::set_break(false);
  return slept.error() == ETIMEDOUT ? Result<long>(0) : Error(EINTR);
}

Result<long> ConsoleTerminal::control_line(u32 request, u64 argument) {
  switch (request) {
    case TCSBRK:
      if (argument == 0) return send_break(0);
      return console::drain() ? Result<long>(0) : Error(EINTR);
    case TCSBRKP: return send_break(argument);
    case TIOCSBRK:
      if (!console::drain()) return Error(EINTR);
      [[fallthrough]];
    case TIOCCBRK: console::set_break(request == TIOCSBRK); return 0;
    case TIOCMGET: return answer(argument, serial::modem_lines());
    case TIOCMSET:
    case TIOCMBIS:
    case TIOCMBIC: {
      int lines = TRY(UserIn<int>(argument).load());
      Holding holding(lock_);
      serial::change_modem_lines(request == TIOCMSET ? ~0 : lines, request == TIOCMBIC ? 0 : lines);
      return 0;
    }
  }
  return refuse_request(request);
}

ConsoleTerminal* console_terminal;

Result<Ref<File>> open_console(u32 device, int flags) {
  return console_terminal->open(device == kConsoleDevice ? flags | O_NOCTTY : flags);
}

Result<Ref<File>> open_controlling_terminal(u32, int flags) {
  Session& session = current_task().process().group()->session();
  auto terminal = Ref<Terminal>::upgrade(session.terminal.load(acquire));
  if (!terminal || !terminal->controls(current_task().process()) || terminal->is_hung_up())
    return Error(ENXIO);
  return terminal->open(flags | O_NOCTTY);
}

}  // namespace

void start_terminals() {
  console_terminal = new ConsoleTerminal;
  if (!console_terminal) panic("no memory for the terminals");
  add_device("console", kConsoleDevice, 0600, open_console);
  add_device("ttyS0", kSerialDevice, 0600, open_console);
  add_device("tty", kControllingDevice, 0666, open_controlling_terminal);
  add_device("ptmx", device_number(TTYAUX_MAJOR, 2), 0666, open_pseudo_terminal_master);
  register_pseudo_terminal_slaves();
  console::start_terminal(
      [](char byte, serial::Damage damage) { console_terminal->take_byte(byte, damage); },
      [] { console_terminal->wake_writers(); });
}
