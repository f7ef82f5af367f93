// The terminal on the machine's console, and /dev/tty.
#include <linux/major.h>

#include "fs/devices.hh"
#include "kernel/drivers/console.hh"
#include "kernel/proc/task.hh"
#include "kernel/tty/pseudo_terminal.hh"
#include "kernel/tty/terminal.hh"

namespace {

constexpr u32 kSerialDevice = device_number(TTY_MAJOR, 64),
              kControllingDevice = device_number(TTYAUX_MAJOR, 0),
              kConsoleDevice = device_number(TTYAUX_MAJOR, 1);

class ConsoleTerminal final : public Terminal {
 public:
  ConsoleTerminal() : Terminal(kSerialDevice, B115200 | CS8 | CREAD | HUPCL | CLOCAL) {}

 private:
  void append(std::string_view text) override { console::write(text); }
};

Terminal* console_terminal;

Result<Ref<File>> open_console(u32 device, int flags) {
  return console_terminal->open(device == kConsoleDevice ? flags | O_NOCTTY : flags);
}

Result<Ref<File>> open_controlling_terminal(u32, int flags) {
  Session& session = current_task().process().group()->session();
  auto terminal = Ref<Terminal>::upgrade(session.terminal.load(acquire));
  if (!terminal) return Error(ENXIO);
  return terminal->open(flags | O_NOCTTY);
}

void add_device(std::string_view name, u32 device, u32 permissions, OpenDevice open) {
  register_driver(device, 1, open);
  if (!add_device_node(name, device, permissions)) panic("no memory for the terminals");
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
  console::start_input([](char byte) { console_terminal->receive({&byte, 1}); });
}
