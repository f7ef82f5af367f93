// A device's registers, which firmware may place among the I/O ports or in memory.
#pragma once

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/acpi.hh"
#include "kernel/arch/mmu/direct_map.hh"

class Registers {
 public:
  enum class Space : u8 { kMemory, kPorts };  // as ACPI numbers them

  // For boot, since it maps them. The result is false if they cannot be reached.
  static Registers at(Space space, u64 address, u64 size) {
    bool usable = space == Space::kPorts
                      ? address <= 0x1'0000 - size
                      : space == Space::kMemory && address &&
                            direct_map::add(address, size, direct_map::Kind::kRegisters);
    return usable ? Registers(space, address) : Registers();
  }
  // The same, from the generic address structure at this offset in a table.
  static Registers named_in(acpi::Record table, size_t offset, u64 size) {
    return at(table.at<Space>(offset), table.at<u64>(offset + 4), size);
  }

  constexpr Registers() = default;
  explicit operator bool() const { return address_ != 0; }
  bool operator==(const Registers&) const = default;
  bool are_ports() const { return space_ == Space::kPorts; }
  u64 address() const { return address_; }

  template <class T>
  T read(unsigned offset = 0) const {
    return are_ports() ? cpu::read_port<T>(address_ + offset)
                       : *at_physical<volatile T>(address_ + offset);
  }
  template <class T>
  void write(std::type_identity_t<T> value, unsigned offset = 0) const {
    if (are_ports()) return cpu::write_port<T>(address_ + offset, value);
    *at_physical<volatile T>(address_ + offset) = value;
  }

 private:
  Registers(Space space, u64 address) : address_(address), space_(space) {}

  u64 address_ = 0;
  Space space_ = Space::kMemory;
};
