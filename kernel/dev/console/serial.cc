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
bool has_interrupts;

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

bool is_clear_to_send() { return !current.waits_for_cts || get(kModemStatus) & kClearToSend; }

size_t fill_fifo(std::string_view bytes) {
  bytes = bytes.substr(0, fifo_size);
  for (char byte : bytes) set(kData, byte);
  return bytes.size();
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

void write_polling(std::string_view bytes) {
  while (port.base && !bytes.empty()) {
    await(kFifoEmpty);
    if (current.waits_for_cts) await(kClearToSend, kModemStatus);
    bytes.remove_prefix(fill_fifo(bytes));
  }
}

void flush_polling() {
  if (port.base) await(kAllSent);
}

size_t try_write(std::string_view bytes) {
  if (!port.base) return bytes.size();
  return get(kStatus) & kFifoEmpty && is_clear_to_send() ? fill_fifo(bytes) : 0;
}

bool is_idle() { return !port.base || get(kStatus) & kAllSent; }

// The ISA line signals an edge, so it is dropped first, in case a cause of the last one remains.
bool interrupt_when_empty(bool wanted) {
  constexpr u8 kOnReceive = 1, kOnEmpty = 2;
  if (!has_interrupts) return false;
  wanted = wanted && is_clear_to_send();
  set(kInterrupts, 0);
  set(kInterrupts, kOnReceive | (wanted ? kOnEmpty : 0));
  return wanted;
}

const Line& line() { return current; }

void configure(const Line& wanted) {
  if (port.base && wanted != current) program(wanted);
}

void set_break(bool on) {
  constexpr u8 kBreaking = 0x40;
  if (!port.base) return;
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

std::optional<Received> try_read() {
  constexpr u8 kBadParityOrFraming = 0x0c, kBreak = 0x10;
  u8 status = get(kStatus);
  if (!(status & kDataReady)) return std::nullopt;
  Damage damage = status & kBadParityOrFraming ? Damage::kParityOrFraming : Damage::kNone;
  return Received{static_cast<char>(get(kData)), status & kBreak ? Damage::kBreak : damage};
}

void start_interrupts(void (*handler)()) {
  if (!port.base) return;
  has_interrupts = true;
  route_isa_interrupt(port.interrupt_line, handler);
  interrupt_when_empty(false);
}

}  // namespace serial
