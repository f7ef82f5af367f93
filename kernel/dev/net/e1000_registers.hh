// The registers of Intel's gigabit cards.
#pragma once

#include "kernel/lib/base.hh"

namespace e1000 {

// Offsets in bytes.
enum Register : u16 {
  kControl = 0x0,
  kControlShadow = 0x4,
  kStatus = 0x8,
  kEepromControl = 0x10,
  kInterruptCauses = 0xc0,
  kUnmask = 0xd0,
  kMask = 0xd8,
  kReceiveControl = 0x100,
  kTransmitControl = 0x400,
  kTransmitGap = 0x410,
  kExtendedConfiguration = 0xf00,
  kReceiveRing = 0x2800,
  kTransmitRing = 0x3800,
  kMulticastTable = 0x5200,
  kAddressLow = 0x5400,
  kAddressHigh = 0x5404,
  kManagementControl = 0x5820,
  kEndOfRegisters = 0x6000,
};

}  // namespace e1000
