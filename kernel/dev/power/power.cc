#include "kernel/dev/power/power.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/acpi.hh"
#include "kernel/dev/console/console.hh"
#include "kernel/log/log.hh"
#include "kernel/log/panic.hh"
#include "kernel/time/clock.hh"

namespace {

// The values that mean "off" for the two power control registers. They are in a package named
// _S5_, which in practice holds plain constants, and so needs no AML interpreter.
std::optional<std::array<u8, 2>> off_values(acpi::Record definitions) {
  constexpr u8 kBytePrefix = 0x0a;
  constexpr std::string_view kPackage = "_S5_\x12";
  auto found = std::ranges::search(definitions.bytes(), kPackage);
  if (found.empty()) return std::nullopt;

  size_t at = found.end() - definitions.bytes().begin();
  at += (definitions.at<u8>(at) >> 6) + 2;  // the package's length, and its number of elements
  std::array<u8, 2> values;
  for (u8& value : values) {
    if (definitions.at<u8>(at) == kBytePrefix) at++;
    value = definitions.at<u8>(at++);
  }
  return values;
}

void ask_acpi_for_off() {
  constexpr size_t kDefinitions = 40, kWideDefinitions = 140, kFirmwarePort = 48,
                   kEnableCommand = 52, kControlPorts = 64;
  constexpr u16 kAcpiMode = 1, kSleep = 1 << 13;
  acpi::Record fixed = acpi::find_table("FACP");
  u64 wide = fixed.at<u64>(kWideDefinitions);
  auto values = off_values(acpi::table_at(wide ? wide : fixed.at<u32>(kDefinitions)));
  if (!values) return;

  u16 firmware_port = fixed.at<u32>(kFirmwarePort);
  if (firmware_port && !(cpu::read_port<u16>(fixed.at<u32>(kControlPorts)) & kAcpiMode)) {
    cpu::write_port<u8>(firmware_port, fixed.at<u8>(kEnableCommand));
    spin_for(10 * kMillisecond);
  }
  for (unsigned which : {0, 1}) {
    u16 port = fixed.at<u32>(kControlPorts + 4 * which);
    if (port) cpu::write_port<u16>(port, (*values)[which] << 10 | kSleep | kAcpiMode);
  }
}

void ask_acpi_for_reset() {
  constexpr size_t kSpace = 116, kAddress = 120, kValue = 128;
  constexpr u8 kMemory = 0, kPorts = 1;
  acpi::Record fixed = acpi::find_table("FACP");
  u64 address = fixed.at<u64>(kAddress);
  if (!address) return;
  if (fixed.at<u8>(kSpace) == kPorts) cpu::write_port<u8>(address, fixed.at<u8>(kValue));
  if (fixed.at<u8>(kSpace) == kMemory && acpi::is_mapped(address, 1))
    *at_physical<volatile u8>(address) = fixed.at<u8>(kValue);
}

}  // namespace

void power_off() {
  console::flush();
  ask_acpi_for_off();
  spin_for(kSecond);
  log_warning("the firmware did not power the machine off");
  halt_machine();
}

void reset_machine() {
  constexpr u16 kKeyboardCommandPort = 0x64;
  console::flush();
  ask_acpi_for_reset();
  spin_for(100 * kMillisecond);
  cpu::write_port<u8>(kKeyboardCommandPort, 0xfe);
  spin_for(100 * kMillisecond);
  std::array<u16, 5> no_gates{};
  asm volatile("lidt %0; int3" : : "m"(no_gates));  // a triple fault
  cpu::halt();
}

void halt_machine() {
  console::flush();
  halt_other_cores();
  cpu::halt();
}
