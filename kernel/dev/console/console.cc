#include "kernel/dev/console/console.hh"

#include "kernel/dev/console/keyboard.hh"
#include "kernel/dev/console/screen.hh"
#include "kernel/sync/spinlock.hh"

namespace console {
namespace {

alignas(kCacheLine) SpinLock output_lock;

void send(std::string_view bytes) {
  serial::write(bytes);
  screen::write(bytes);
}

const Hook show_log(console_hooks, write), show_emergency(emergency_console_hooks, send);

}  // namespace

void start() {
  serial::start();
  screen::start();
}

void flush() { serial::flush(); }

void configure(const serial::Line& line) {
  Holding holding(output_lock);
  serial::configure(line);
}

void set_break(bool on) {
  Holding holding(output_lock);
  serial::set_break(on);
}

void start_input(void (*receive)(char, serial::Damage)) {
  static decltype(receive) receiver;
  serial::start_input(receiver = receive);
  if (screen::present())
    keyboard::start_input([](char byte) { receiver(byte, serial::Damage::kNone); });
}

void write(std::string_view bytes) {
  Holding holding(output_lock);
  send(bytes);
}

}  // namespace console
