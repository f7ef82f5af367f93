#include "kernel/arch/firmware/fixed_hardware.hh"

#include "kernel/arch/firmware/acpi.hh"

namespace {

FixedHardware hardware;

// A later revision gave each register a second, wide field. Some firmware fills in only that.
Registers either_field(acpi::Record table, size_t wide, size_t narrow, u64 size) {
  return Registers::named_in(table, wide, size)
             ?: Registers::at(Registers::Space::kPorts, table.at<u32>(narrow), size);
}

// Takes an integer from AML, ACPI's byte code.
std::optional<u32> take_constant(acpi::Record code, size_t& at) {
  constexpr u8 kZero = 0, kOne = 1, kByte = 0x0a, kWord = 0x0b, kDoubleWord = 0x0c;
  if (at >= code.bytes().size()) return std::nullopt;
  switch (u8 opcode = code.at<u8>(at++)) {
    case kZero:
    case kOne: return opcode;
    case kByte: return code.at<u8>(std::exchange(at, at + 1));
    case kWord: return code.at<u16>(std::exchange(at, at + 2));
    case kDoubleWord: return code.at<u32>(std::exchange(at, at + 4));
    default: return std::nullopt;
  }
}

// They are in a package named _S5_, which in practice holds plain constants, and so needs no AML
// interpreter. A package of one element has them in its two low bytes.
std::optional<std::array<u8, 2>> off_types_in(acpi::Record code) {
  constexpr std::string_view kPackage = "_S5_\x12";
  for (std::span rest = code.bytes();;) {
    auto found = std::ranges::search(rest, kPackage);
    if (found.empty()) return std::nullopt;
    rest = {found.end(), rest.end()};
    size_t at = code.bytes().size() - rest.size();
    at += (code.at<u8>(at) >> 6) + 1;  // the package's length
    u8 elements = code.at<u8>(at++);
    std::optional<u32> first = take_constant(code, at);
    if (!first || elements == 0) continue;
    std::optional<u32> second = elements == 1 ? *first >> 8 : take_constant(code, at);
    if (second) return {{static_cast<u8>(*first & 7), static_cast<u8>(*second & 7)}};
  }
}

}  // namespace

const FixedHardware& fixed_hardware() { return hardware; }

void read_fixed_hardware() {
  enum Field : u8 {
    kDefinitions = 40,
    kFirmwareCommand = 48,
    kHandOver = 52,
    kControlA = 64,
    kControlB = 68,
    kTimer = 76,
    kFlags = 112,
    kReset = 116,
    kResetValue = 128,
    kWideDefinitions = 140,
    kWideControlA = 172,
    kWideControlB = 184,
    kWideTimer = 208,
    kSleepControl = 244,
  };
  constexpr u32 kHardwareReduced = 1 << 20;
  acpi::Record table = acpi::find_table("FACP");

  hardware.timer = either_field(table, kWideTimer, kTimer, sizeof(u32));
  hardware.reset = Registers::named_in(table, kReset, 1);
  hardware.reset_value = table.at<u8>(kResetValue);
  hardware.sleep_control = Registers::named_in(table, kSleepControl, 1);
  if (!(table.at<u32>(kFlags) & kHardwareReduced && hardware.sleep_control)) {
    hardware.power_control = {either_field(table, kWideControlA, kControlA, sizeof(u16)),
                              either_field(table, kWideControlB, kControlB, sizeof(u16))};
    hardware.firmware_command =
        Registers::at(Registers::Space::kPorts, table.at<u32>(kFirmwareCommand), 1);
    hardware.hand_over = table.at<u8>(kHandOver);
  }

  for (u64 address : {table.at<u64>(kWideDefinitions), u64{table.at<u32>(kDefinitions)}}) {
    if (!hardware.off) hardware.off = off_types_in(acpi::table_at(address));
  }
  for (unsigned skip = 0; !hardware.off; skip++) {
    acpi::Record secondary = acpi::find_table("SSDT", skip);
    if (secondary.bytes().empty()) break;
    hardware.off = off_types_in(secondary);
  }
}
