#include "kernel/dev/power/power.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/firmware/fixed_hardware.hh"
#include "kernel/dev/console/console.hh"
#include "kernel/log/log.hh"
#include "kernel/log/panic.hh"
#include "kernel/time/clock.hh"

namespace {

constexpr u16 kAcpiMode = 1;

void take_over_from_firmware(const FixedHardware& hardware) {
  auto is_ours = [&] { return hardware.power_control[0].read<u16>() & kAcpiMode; };
  if (!hardware.firmware_command || !hardware.hand_over || is_ours()) return;
  hardware.firmware_command.write<u8>(hardware.hand_over);
  for (Nanoseconds end = monotonic_now() + 3 * kSecond; !is_ours() && monotonic_now() < end;)
    continue;
}

// Some chipsets must be given the sleep type first, and the order to sleep afterwards.
void write_power_controls(const FixedHardware& hardware) {
  constexpr unsigned kTypeShift = 10;
  constexpr u16 kSleep = 1 << 13, kTypeAndOrder = 7 << kTypeShift | kSleep;
  u16 others = (hardware.power_control[0].read<u16>() & ~kTypeAndOrder) | kAcpiMode;
  for (u16 order : {u16{0}, kSleep}) {
    for (unsigned which : {0, 1}) {
      if (const Registers& control = hardware.power_control[which])
        control.write<u16>(others | (*hardware.off)[which] << kTypeShift | order);
    }
  }
}

void ask_acpi_for_off() {
  const FixedHardware& hardware = fixed_hardware();
  if (!hardware.off) return;
  if (hardware.power_control[0]) {
    take_over_from_firmware(hardware);
    write_power_controls(hardware);
  } else if (hardware.sleep_control) {
    constexpr u8 kTypeShift = 2, kSleep = 1 << 5;
    hardware.sleep_control.write<u8>((*hardware.off)[0] << kTypeShift | kSleep);
  }
}

void ask_acpi_for_reset() {
  if (fixed_hardware().reset) fixed_hardware().reset.write<u8>(fixed_hardware().reset_value);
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
