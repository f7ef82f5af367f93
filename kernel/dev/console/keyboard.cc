#include "kernel/dev/console/keyboard.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/sync/spinlock.hh"

namespace keyboard {
namespace {

constexpr u16 kDataPort = 0x60, kControlPort = 0x64;
constexpr u8 kHasOutput = 1, kBusy = 2, kFromMouse = 0x20, kAbsent = 0xff;
constexpr unsigned kInterruptLine = 1;

// Scan code set 1, into which the controller translates. A tilde marks a key that types nothing.
constexpr std::string_view kPlain =
    "~\0331234567890-=\177\tqwertyuiop[]\r~asdfghjkl;'`~\\zxcvbnm,./~*~ ";
constexpr std::string_view kShifted =
    "~\033!@#$%^&*()_+\177\tQWERTYUIOP{}\r~ASDFGHJKL:\"~~|ZXCVBNM<>?~*~ ";
constexpr u8 kControl = 0x1d, kLeftShift = 0x2a, kRightShift = 0x36, kCapsLock = 0x3a;
constexpr u8 kReleased = 0x80, kPrefix = 0xe0;

void (*receiver)(char);
std::array<bool, kReleased> down;
bool capitals, after_prefix;
std::atomic<bool> is_polled;
SpinLock reading;  // keeps the interrupt and a poller apart

std::string_view escape_sequence(u8 key) {
  switch (key) {
    case 0x47: return "\033[H";
    case 0x48: return "\033[A";
    case 0x4b: return "\033[D";
    case 0x4d: return "\033[C";
    case 0x4f: return "\033[F";
    case 0x50: return "\033[B";
    case 0x53: return "\033[3~";
    default: return {};
  }
}

void press(u8 key) {
  if (key == kCapsLock) capitals = !capitals;
  for (char byte : escape_sequence(key)) receiver(byte);
  if (key >= kPlain.size() || kPlain[key] == '~') return;
  bool is_letter = kPlain[key] >= 'a' && kPlain[key] <= 'z';
  bool shifted = (down[kLeftShift] || down[kRightShift]) != (capitals && is_letter);
  char character = (shifted ? kShifted : kPlain)[key];
  receiver(down[kControl] && character >= '@' ? static_cast<char>(character & 0x1f) : character);
}

void take_code(u8 code) {
  u8 key = code & ~kReleased;
  bool extended = std::exchange(after_prefix, code == kPrefix);
  // Keyboards wrap some extended keys in presses of Shift that nobody made.
  if (code == kPrefix || (extended && (key == kLeftShift || key == kRightShift))) return;
  down[key] = !(code & kReleased);
  if (down[key]) press(key);
}

u8 status() { return cpu::read_port<u8>(kControlPort); }

// Calls `take` for each waiting byte of the keyboard's. The bound is for a broken controller.
void drain(void (*take)(u8)) {
  for (unsigned left = 64; left > 0; left--) {
    u8 flags = status();
    if (!(flags & kHasOutput)) return;
    u8 code = cpu::read_port<u8>(kDataPort);
    if (!(flags & kFromMouse)) take(code);
  }
}

void read_keys() {
  Holding holding(reading);
  drain(take_code);
}

void send(u16 port, u8 byte) {
  for (unsigned tries = 100'000; tries > 0 && status() & kBusy; tries--) relax();
  cpu::write_port<u8>(port, byte);
}

}  // namespace

void start_input(void (*receive)(char)) {
  constexpr u8 kConfigure = 0x60, kPretendKey = 0xd2, kEcho = 0xee;
  constexpr u8 kSettings = 0x65;  // translate, no mouse, self-test passed, interrupt for keys
  if (status() == kAbsent) return;
  receiver = receive;
  is_polled = true;
  route_isa_interrupt(kInterruptLine, [] {
    if (is_polled.load(relaxed)) is_polled.store(false, relaxed);
    read_keys();
  });
  send(kControlPort, kConfigure);
  send(kDataPort, kSettings);
  drain([](u8) {});
  // A byte that is no key's tries the interrupt. A keyboard that gets it by mistake only echoes it.
  send(kControlPort, kPretendKey);
  send(kDataPort, kEcho);
}

bool poll() {
  if (!is_polled.load(relaxed)) return false;
  read_keys();
  return true;
}

}  // namespace keyboard
