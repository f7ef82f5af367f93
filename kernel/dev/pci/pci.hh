// PCI devices, with the addresses that the firmware gave them.
//
// It is all for boot, on one core. It reaches every bus of the first segment.
#pragma once

#include "kernel/lib/result.hh"

namespace pci {

class Function {
 public:
  Function(u8 bus, u8 slot, u8 number) : bus(bus), slot(slot), number(number) {}

  // Its configuration space, in aligned pieces of up to four bytes.
  template <class T>
  T read(u8 offset) const;
  template <class T>
  void write(u8 offset, std::type_identity_t<T> value) const;

  u16 vendor() const { return read<u16>(0); }
  u16 device() const { return read<u16>(2); }

  // The offset of the next capability of this kind after the one at `after`, or zero.
  u8 find_capability(u8 kind, u8 after = 0) const;

  // Part of what a base address register points to.
  template <class T>
  Result<volatile T*> map(unsigned bar, u64 offset = 0, u64 size = sizeof(T)) const {
    return static_cast<volatile T*>(TRY(map_bytes(bar, offset, size)));
  }

  // The first of its I/O ports, at which it then answers, or zero if the firmware gave it none.
  u16 open_ports() const;

  // Lets the device answer, and reach memory through the bridges above it. Its interrupt line
  // stays off.
  void enable() const;
  // Has its first message, by MSI or else MSI-X, run `handler` on the boot core. False if it has
  // neither.
  bool route_interrupt(void (*handler)()) const;
  // The same for a device that has only a line, which must fall between interrupts. The line is
  // tried, by writing `cause` to the device's register `raise`. False if nothing comes of that.
  bool route_line(void (*handler)(), volatile u32& raise, u32 cause) const;
  // How many MSI-X messages it has, up to one for each core.
  Result<unsigned> count_queue_interrupts() const;
  // Has that message run the queue_interrupt_hooks on the core of the same number, or else on the
  // boot core. Returns the core.
  Result<unsigned> route_queue_interrupt(unsigned message) const;

  const u8 bus, slot, number;

 private:
  u16 select(u8 offset) const;
  void set_command_bits(u16 bits) const;
  Result<> set_message(u8 msix, unsigned message, u32 address, u32 data) const;
  Result<void*> map_bytes(unsigned bar, u64 offset, u64 size) const;
};

// Why a driver could not start a device, for the log.
const char* explain(int error);

// How many there are, counting bus 0.
unsigned buses_below_first_host_bridge();

// Calls visit(const Function&) for each function on the buses below `bus_limit`.
void for_each_function(auto visit, unsigned bus_limit = 256) {
  constexpr u8 kSlots = 32, kFunctions = 8, kHeaderType = 0xe, kHasSeveral = 0x80;
  for (unsigned bus = 0; bus < bus_limit; bus++) {
    for (u8 slot = 0; slot < kSlots; slot++) {
      for (u8 number = 0, count = 1; number < count; number++) {
        Function function(bus, slot, number);
        if (function.vendor() == UINT16_MAX) continue;
        if (function.read<u8>(kHeaderType) & kHasSeveral) count = kFunctions;
        visit(function);
      }
    }
  }
}

}  // namespace pci
