#include "kernel/dev/console/serial.hh"

#include <asm/termios.h>

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/dev/console/serial_choice.hh"
#include "kernel/lib/string.hh"
#include "kernel/log/log.hh"
#include "kernel/time/calibration.hh"

namespace serial {
namespace {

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
constexpr u8 kOnReceive = 1, kOnEmpty = 2;
constexpr u8 kClearToSend = 1 << 4;

Port port;
size_t fifo_size;
Line current;
bool has_interrupts;
Nanoseconds pace;
u64 last_sent;  // in cycles

u8 get(Register number) {
  switch (unsigned offset = number * port.width; port.width) {
    case 4: return port.registers.read<u32>(offset);
    case 2: return port.registers.read<u16>(offset);
    default: return port.registers.read<u8>(offset);
  }
}

void set(Register number, u8 value) {
  switch (unsigned offset = number * port.width; port.width) {
    case 4: return port.registers.write<u32>(value, offset);
    case 2: return port.registers.write<u16>(value, offset);
    default: return port.registers.write<u8>(value, offset);
  }
}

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

// Until the clock is calibrated this assumes a fast one, and so errs towards waiting.
bool has_paused() {
  if (!pace) return true;
  u64 megahertz = timestamp_hertz() / 1'000'000 ?: 5000;
  return cpu::timestamp() - last_sent >= pace / kMicrosecond * megahertz;
}

size_t fill_fifo(std::string_view bytes) {
  bytes = bytes.substr(0, pace ? 1 : fifo_size);
  for (char byte : bytes) set(kData, byte);
  if (pace) last_sent = cpu::timestamp();
  return bytes.size();
}

constexpr u8 kDivisorAccess = 0x80;

void program(const Line& line) {
  u32 divisor = std::clamp<u64>((u64{port.top_speed} + line.speed / 2) / line.speed, 1, UINT16_MAX);
  set(kLineControl, kDivisorAccess);
  set(kData, divisor);
  set(kInterrupts, divisor >> 8);
  set(kLineControl, (line.data_bits - 5) | line.two_stop_bits << 2 | line.parity << 3 |
                        !line.odd_parity << 4 | line.fixed_parity << 5);
  current = line;
}

// Whatever nobody has said about the port's speeds follows from the divisor that the firmware left.
void learn_speeds() {
  set(kLineControl, kDivisorAccess);
  u32 divisor = std::max(get(kData) | get(kInterrupts) << 8, 1);
  set(kLineControl, 0);
  if (!port.top_speed) port.top_speed = port.speed ? port.speed * divisor : kTopSpeed;
  if (!port.speed) port.speed = port.top_speed / divisor;
  port.speed = std::max(port.speed, 2U);
}

constexpr u64 kLongestPace = 100'000;

// Nothing if the option makes no sense.
std::optional<Nanoseconds> wanted_pace() {
  std::string_view text = boot_info().option("serial_pace").value_or("0");
  std::optional<u64> microseconds = take_decimal(text);
  if (!microseconds || *microseconds > kLongestPace || !text.empty()) return std::nullopt;
  return static_cast<Nanoseconds>(*microseconds) * kMicrosecond;
}

bool adopt(const Port& candidate) {
  constexpr u8 kFifosOn = 1, kHasFifos = 0xc0, kAbsent = 0xff;
  constexpr u8 kReadyAndInterrupting = 0x0b;  // DTR, RTS and OUT2
  Port previous = std::exchange(port, candidate);
  if (get(kStatus) == kAbsent) {
    port = previous;
    return false;
  }
  learn_speeds();
  set(kInterrupts, 0);
  program({.speed = port.speed});
  set(kFifo, kFifosOn);
  set(kModemControl, kReadyAndInterrupting);
  fifo_size = (get(kFifo) & kHasFifos) == kHasFifos ? 16 : 1;
  return true;
}

}  // namespace

bool start() {
  pace = wanted_pace().value_or(0);
  for (const Port& candidate : candidate_ports()) {
    if (!candidate.registers) continue;
    if (candidate.registers == port.registers) return false;
    if (adopt(candidate)) return true;
  }
  return false;
}

void log_choice() {
  if (is_present()) {
    log_info("console: serial, at %s %lx, %u baud%s",
             port.registers.are_ports() ? "port" : "address", port.registers.address(), port.speed,
             port.isa_line ? "" : ", polled");
  }
  std::optional<Port> named = named_port();
  if (named && (!is_present() || named->registers != port.registers))
    log_warning("the boot option console names no serial port that answers");
  if (!wanted_pace())
    log_warning("serial_pace is refused: it takes 0 to %lu microseconds", kLongestPace);
}

bool is_present() { return static_cast<bool>(port.registers); }

Nanoseconds polling_interval() { return pace ?: kMillisecond; }

void write_polling(std::string_view bytes) {
  while (is_present() && !bytes.empty()) {
    await(kFifoEmpty);
    while (!has_paused()) relax();
    if (current.waits_for_cts) await(kClearToSend, kModemStatus);
    bytes.remove_prefix(fill_fifo(bytes));
  }
}

void flush_polling() {
  if (is_present()) await(kAllSent);
}

size_t try_write(std::string_view bytes) {
  if (!is_present()) return bytes.size();
  return has_paused() && get(kStatus) & kFifoEmpty && is_clear_to_send() ? fill_fifo(bytes) : 0;
}

bool is_idle() { return !is_present() || get(kStatus) & kAllSent; }

// The ISA line signals an edge, so it is dropped first, in case a cause of the last one remains.
bool interrupt_when_empty(bool wanted) {
  if (!has_interrupts) return false;
  wanted = wanted && !pace && is_clear_to_send();
  set(kInterrupts, 0);
  set(kInterrupts, kOnReceive | (wanted ? kOnEmpty : 0));
  return wanted;
}

const Line& line() { return current; }

void configure(const Line& wanted) {
  if (is_present() && wanted != current) program(wanted);
}

void set_break(bool on) {
  constexpr u8 kBreaking = 0x40;
  if (!is_present()) return;
  set(kLineControl, (get(kLineControl) & ~kBreaking) | (on ? kBreaking : 0));
}

// The port's two registers have the lines in another order.
int modem_lines() {
  constexpr int kLines[] = {TIOCM_DTR, TIOCM_RTS, 0, 0, TIOCM_CTS, TIOCM_DSR, TIOCM_RNG, TIOCM_CAR};
  int lines = 0;
  if (!is_present()) return lines;
  for (unsigned bit : SetBits((get(kModemControl) & 0x0f) | (get(kModemStatus) & 0xf0)))
    lines |= kLines[bit];
  return lines;
}

void change_modem_lines(int mask, int values) {
  auto bits = [](int lines) { return (lines & TIOCM_DTR ? 1 : 0) | (lines & TIOCM_RTS ? 2 : 0); };
  if (is_present()) set(kModemControl, (get(kModemControl) & ~bits(mask)) | bits(mask & values));
}

std::optional<Received> try_read() {
  constexpr u8 kBadParityOrFraming = 0x0c, kBreak = 0x10;
  u8 status = is_present() ? get(kStatus) : 0;
  if (!(status & kDataReady)) return std::nullopt;
  Damage damage = status & kBadParityOrFraming ? Damage::kParityOrFraming : Damage::kNone;
  return Received{static_cast<char>(get(kData)), status & kBreak ? Damage::kBreak : damage};
}

void start_interrupts(void (*handler)()) {
  if (!is_present() || !port.isa_line) return;
  has_interrupts = true;
  route_isa_interrupt(*port.isa_line, handler);
  set(kInterrupts, kOnReceive | kOnEmpty);
}

}  // namespace serial
