#include "kernel/dev/console/serial.hh"

#include <asm/termios.h>

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/lib/string.hh"

namespace serial {
namespace {

struct Wiring {
  u16 base;
  u8 interrupt_line;
};
constexpr std::array<Wiring, 4> kPorts = {{{0x3f8, 4}, {0x2f8, 3}, {0x3e8, 4}, {0x2e8, 3}}};

enum Register : u8 {
  kData,
  kInterrupts,
  kFifo,
  kLineControl,
  kModemControl,
  kStatus,
  kModemStatus
};
constexpr u8 kDataReady = 1, kFifoEmpty = 1 << 5, kAllSent = 1 << 6;
constexpr u8 kClearToSend = 1 << 4;

Wiring port;
size_t fifo_size;
Line current;
void (*receiver)(char, Damage);

u8 get(Register number) { return cpu::read_port<u8>(port.base + number); }
void set(Register number, u8 value) { cpu::write_port<u8>(port.base + number, value); }

// A link that has stalled for some seconds loses its output, rather than hanging the machine.
void await(u8 status, Register number = kStatus) {
  constexpr unsigned kPatience = 10'000'000;
  static bool stalled;
  for (unsigned tries = stalled ? 1 : kPatience; tries > 0; tries--) {
    stalled = !(get(number) & status);
    if (!stalled) return;
    relax();
  }
}

void take_input() {
  constexpr u8 kBadParityOrFraming = 0x0c, kBreak = 0x10;
  for (u8 status; (status = get(kStatus)) & kDataReady;) {
    receiver(static_cast<char>(get(kData)), status & kBreak ? Damage::kBreak
                                            : status & kBadParityOrFraming
                                                ? Damage::kParityOrFraming
                                                : Damage::kNone);
  }
}

void program(const Line& line) {
  constexpr u8 kDivisorAccess = 0x80;
  u32 divisor = (kTopSpeed + line.speed / 2) / line.speed;
  set(kLineControl, kDivisorAccess);
  set(kData, divisor);
  set(kInterrupts, divisor >> 8);
  set(kLineControl, (line.data_bits - 5) | line.two_stop_bits << 2 | line.parity << 3 |
                        !line.odd_parity << 4 | line.fixed_parity << 5);
  current = line;
}

}  // namespace

void start() {
  constexpr u8 kFifosOn = 1, kHasFifos = 0xc0, kAbsent = 0xff;
  constexpr u8 kReadyAndInterrupting = 0x0b;  // DTR, RTS and OUT2

  std::string_view setting = boot_info().option("console", "ttyS").value_or("");
  u64 number = take_decimal(setting).value_or(0);
  if (setting.starts_with(',')) setting.remove_prefix(1);
  u64 speed = std::clamp(take_decimal(setting).value_or(kTopSpeed), u64{2}, u64{kTopSpeed});
  if (number >= kPorts.size()) return;
  port = kPorts[number];
  if (get(kStatus) == kAbsent) {
    port = {};
    return;
  }

  set(kInterrupts, 0);
  program({.speed = static_cast<u32>(speed)});
  set(kFifo, kFifosOn);
  set(kModemControl, kReadyAndInterrupting);
  fifo_size = (get(kFifo) & kHasFifos) == kHasFifos ? 16 : 1;
}

void write(std::string_view bytes) {
  while (port.base && !bytes.empty()) {
    std::string_view burst = bytes.substr(0, fifo_size);
    await(kFifoEmpty);
    if (current.waits_for_cts) await(kClearToSend, kModemStatus);
    for (char byte : burst) set(kData, byte);
    bytes.remove_prefix(burst.size());
  }
}

void flush() {
  if (port.base) await(kAllSent);
}

const Line& line() { return current; }

void configure(const Line& wanted) {
  if (!port.base || wanted == current) return;
  flush();
  program(wanted);
}

void set_break(bool on) {
  constexpr u8 kBreaking = 0x40;
  if (!port.base) return;
  flush();
  set(kLineControl, (get(kLineControl) & ~kBreaking) | (on ? kBreaking : 0));
}

// The port's two registers have the lines in another order.
int modem_lines() {
  constexpr int kLines[] = {TIOCM_DTR, TIOCM_RTS, 0, 0, TIOCM_CTS, TIOCM_DSR, TIOCM_RNG, TIOCM_CAR};
  int lines = 0;
  if (!port.base) return lines;
  for (unsigned bit : SetBits((get(kModemControl) & 0x0f) | (get(kModemStatus) & 0xf0)))
    lines |= kLines[bit];
  return lines;
}

void change_modem_lines(int mask, int values) {
  auto bits = [](int lines) { return (lines & TIOCM_DTR ? 1 : 0) | (lines & TIOCM_RTS ? 2 : 0); };
  if (port.base) set(kModemControl, (get(kModemControl) & ~bits(mask)) | bits(mask & values));
}

void start_input(void (*receive)(char, Damage)) {
  constexpr u8 kOnReceive = 1;
  if (!port.base) return;
  receiver = receive;
  route_isa_interrupt(port.interrupt_line, take_input);
  set(kInterrupts, kOnReceive);
}

}  // namespace serial
