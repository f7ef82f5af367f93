#include "kernel/dev/console/serial_choice.hh"

#include "kernel/arch/firmware/acpi.hh"
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/dev/console/serial.hh"
#include "kernel/lib/string.hh"

namespace serial {
namespace {

using Space = Registers::Space;
constexpr unsigned kRegisterCount = 8;

struct Wiring {
  u16 base;
  u8 isa_line;
};
constexpr std::array<Wiring, 4> kStandard = {{{0x3f8, 4}, {0x2f8, 3}, {0x3e8, 4}, {0x2e8, 3}}};

Port port_at(Space space, u64 address, u8 width, u32 speed) {
  Port port = {Registers::at(space, address, kRegisterCount * width), width, {}, speed};
  if (space != Space::kPorts) return port;
  port.top_speed = kTopSpeed;
  auto standard = std::ranges::find(kStandard, address, &Wiring::base);
  if (standard != kStandard.end()) port.isa_line = standard->isa_line;
  return port;
}

u32 speed_in(std::string_view rest, u32 otherwise) {
  if (rest.starts_with(',')) rest.remove_prefix(1);
  std::optional<u64> speed = take_decimal(rest);
  return speed ? std::clamp(*speed, u64{2}, u64{kTopSpeed}) : otherwise;
}

// N[,SPEED]
Port numbered_port(std::string_view setting) {
  u64 number = take_decimal(setting).value_or(0);
  if (number >= kStandard.size()) return {};
  return port_at(Space::kPorts, kStandard[number].base, 1, speed_in(setting, kTopSpeed));
}

// io|mmio|mmio16|mmio32,0xADDRESS[,SPEED]
Port addressed_port(std::string_view setting) {
  struct Form {
    std::string_view prefix;
    Space space;
    u8 width;
  };
  for (auto [prefix, space, width] :
       {Form{"io,0x", Space::kPorts, 1}, Form{"mmio,0x", Space::kMemory, 1},
        Form{"mmio16,0x", Space::kMemory, 2}, Form{"mmio32,0x", Space::kMemory, 4}}) {
    if (!setting.starts_with(prefix)) continue;
    setting.remove_prefix(prefix.size());
    u64 address = 0;
    for (; !setting.empty() && setting[0] != ','; setting.remove_prefix(1)) {
      char lower = setting[0] >= 'A' ? static_cast<char>(setting[0] | ' ') : setting[0];
      size_t digit = std::string_view("0123456789abcdef").find(lower);
      if (digit > 15 || address >> 60) return {};
      address = address << 4 | digit;
    }
    return port_at(space, address, width, speed_in(setting, 0));
  }
  return {};
}

Port port_of_firmware() {
  enum Field : u8 {
    kInterface = 36,
    kSpace = 40,
    kAccessSize = 43,
    kAddress = 44,
    kInterruptKinds = 52,
    kIsaLine = 53,
    kSpeedCode = 58,
    kClockHertz = 76,
    kExactSpeed = 80,
  };
  constexpr u8 k16550 = 0, k16450 = 1, k16550OfAnyWidth = 0x12, kHasIsaLine = 1;
  constexpr std::array<u32, 8> kSpeeds = {0, 0, 0, 9600, 19200, 0, 57600, 115200};
  acpi::Record table = acpi::find_table("SPCR");
  u8 interface = table.at<u8>(kInterface), code = table.at<u8>(kSpeedCode);
  if (interface != k16550 && interface != k16450 && interface != k16550OfAnyWidth) return {};

  // An access size of zero, which EC2's machines give, means bytes.
  Space space = table.at<Space>(kSpace);
  u8 size = table.at<u8>(kAccessSize);
  u8 width = space == Space::kMemory && (size == 2 || size == 3) ? 1 << (size - 1) : 1;
  u32 speed = table.at<u32>(kExactSpeed) ?: (code < kSpeeds.size() ? kSpeeds[code] : 0);
  Port port = port_at(space, table.at<u64>(kAddress), width, speed);
  port.top_speed = table.at<u32>(kClockHertz) / 16 ?: port.top_speed;
  if (u8 line = table.at<u8>(kIsaLine);
      table.at<u8>(kInterruptKinds) & kHasIsaLine && line > 2 && line < 16)
    port.isa_line = line;
  return port;
}

}  // namespace

std::optional<Port> named_port() {
  if (auto setting = boot_info().option("console", "uart8250,")) return addressed_port(*setting);
  if (auto setting = boot_info().option("console", "ttyS")) return numbered_port(*setting);
  return std::nullopt;
}

std::array<Port, 2> candidate_ports() {
  if (std::optional<Port> named = named_port()) return {*named, port_of_firmware()};
  return {port_of_firmware(), numbered_port("0")};
}

}  // namespace serial
