// The chipset's timer and power controls, as ACPI's FADT describes them. A machine may lack any.
#pragma once

#include "kernel/arch/firmware/registers.hh"

struct FixedHardware {
  Registers timer;

  // The sleep types that mean "off", one for each of the power control registers.
  std::optional<std::array<u8, 2>> off;
  std::array<Registers, 2> power_control;
  // "Hardware-reduced" machines, such as many virtual ones, have this instead.
  Registers sleep_control;

  // Writing the command here makes the firmware give up the power controls.
  Registers firmware_command;
  u8 hand_over;

  Registers reset;
  u8 reset_value;
};

void read_fixed_hardware();
const FixedHardware& fixed_hardware();
