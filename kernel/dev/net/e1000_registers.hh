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
  kExtendedControl = 0x18,
  kInterruptCauses = 0xc0,
  kRaiseInterrupt = 0xc8,
  kUnmask = 0xd0,
  kMask = 0xd8,
  kMessageOfCause = 0xe4,
  kReceiveControl = 0x100,
  kTransmitControl = 0x400,
  kTransmitGap = 0x410,
  kExtendedConfiguration = 0xf00,
  kReceiveRing = 0x2800,
  kTransmitRing = 0x3800,
  kArbitration = 0x3840,
  kChecksumControl = 0x5000,
  kFilterControl = 0x5008,
  kMulticastTable = 0x5200,
  kAddressLow = 0x5400,
  kAddressHigh = 0x5404,
  kSteering = 0x5818,
  kManagementControl = 0x5820,
  kQueueOfSlot = 0x5c00,
  kHashKey = 0x5c80,
  kEndOfRegisters = 0x6000,
};

// From the registers of the first queue to those of the second.
inline constexpr unsigned kQueueSpacing = 0x100;

struct Registers {
  volatile u32& operator[](unsigned offset) const { return words[offset / sizeof(u32)]; }
  void set(unsigned offset, u32 bits) const { (*this)[offset] = (*this)[offset] | bits; }

  volatile u32* words = nullptr;
};

}  // namespace e1000
