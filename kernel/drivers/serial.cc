#include "kernel/drivers/serial.hh"

#include "kernel/arch/boot_info.hh"
#include "kernel/arch/cpu.hh"
#include "kernel/arch/trap.hh"
#include "kernel/lib/string.hh"

namespace serial {
namespace {

struct Wiring {
  u16 base;
  u8 interrupt_line;
};
constexpr std::array<Wiring, 4> kPorts = {{{0x3f8, 4}, {0x2f8, 3}, {0x3e8, 4}, {0x2e8, 3}}};
constexpr u64 kTopSpeed = 115200;

enum Register : u8 { kData, kInterrupts, kFifo, kLineControl, kModemControl, kStatus = 5 };
constexpr u8 kDataReady = 1, kFifoEmpty = 1 << 5, kAllSent = 1 << 6;

Wiring port;
size_t fifo_size;
void (*receiver)(char);

u8 get(Register number) { return cpu::read_port<u8>(port.base + number); }
void set(Register number, u8 value) { cpu::write_port<u8>(port.base + number, value); }

// A link that has stalled for some seconds loses its output, rather than hanging the machine.
void await(u8 status) {
  constexpr unsigned kPatience = 10'000'000;
  static bool stalled;
  for (unsigned tries = stalled ? 1 : kPatience; tries > 0; tries--) {
    stalled = !(get(kStatus) & status);
    if (!stalled) return;
    relax();
  }
}

void take_input() {
  while (get(kStatus) & kDataReady) receiver(static_cast<char>(get(kData)));
}

}  // namespace

void start() {
  constexpr u8 kDivisorAccess = 0x80, kEightBits = 3, kFifosOn = 1, kHasFifos = 0xc0,
               kAbsent = 0xff;
  constexpr u8 kReadyAndInterrupting = 0x0b;  // DTR, RTS and OUT2

  std::string_view setting = boot_info().option("console", "ttyS").value_or("");
  u64 number = take_decimal(setting).value_or(0);
  if (setting.starts_with(',')) setting.remove_prefix(1);
  u64 speed = std::clamp(take_decimal(setting).value_or(kTopSpeed), u64{2}, kTopSpeed);
  if (number >= kPorts.size()) return;
  port = kPorts[number];
  if (get(kStatus) == kAbsent) {
    port = {};
    return;
  }

  set(kInterrupts, 0);
  set(kLineControl, kDivisorAccess);
  set(kData, kTopSpeed / speed);
  set(kInterrupts, kTopSpeed / speed >> 8);
  set(kLineControl, kEightBits);
  set(kFifo, kFifosOn);
  set(kModemControl, kReadyAndInterrupting);
  fifo_size = (get(kFifo) & kHasFifos) == kHasFifos ? 16 : 1;
}

void write(std::string_view bytes) {
  while (port.base && !bytes.empty()) {
    std::string_view burst = bytes.substr(0, fifo_size);
    await(kFifoEmpty);
    for (char byte : burst) set(kData, byte);
    bytes.remove_prefix(burst.size());
  }
}

void flush() {
  if (port.base) await(kAllSent);
}

void start_input(void (*receive)(char)) {
  constexpr u8 kOnReceive = 1;
  if (!port.base) return;
  receiver = receive;
  route_isa_interrupt(port.interrupt_line, take_input);
  set(kInterrupts, kOnReceive);
}

}  // namespace serial
