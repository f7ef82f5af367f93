#include "kernel/dev/pci/pci.hh"

#include <linux/pci_regs.h>

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/io_apic.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/arch/irq/vtd.hh"
#include "kernel/arch/mmu/direct_map.hh"
#include "kernel/time/clock.hh"

namespace pci {
namespace {

constexpr u16 kAddressPort = 0xcf8, kDataPort = 0xcfc;
constexpr u16 kAnswersAndAsks = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;

struct MsixEntry {
  u32 address_low, address_high, data, masked;
};

bool is_bridge(const Function& function) {
  return (function.read<u8>(PCI_HEADER_TYPE) & PCI_HEADER_TYPE_MASK) == PCI_HEADER_TYPE_BRIDGE;
}

}  // namespace

// Returns the port at which that offset then appears.
u16 Function::select(u8 offset) const {
  cpu::write_port<u32>(kAddressPort,
                       1U << 31 | bus << 16 | slot << 11 | number << 8 | (offset & ~3));
  return kDataPort + offset % 4;
}

template <class T>
T Function::read(u8 offset) const {
  return cpu::read_port<T>(select(offset));
}
template u8 Function::read(u8) const;
template u16 Function::read(u8) const;
template u32 Function::read(u8) const;

template <class T>
void Function::write(u8 offset, std::type_identity_t<T> value) const {
  cpu::write_port<T>(select(offset), value);
}

u8 Function::find_capability(u8 kind, u8 after) const {
  constexpr unsigned kMostThatFit = 48;
  if (!(read<u16>(PCI_STATUS) & PCI_STATUS_CAP_LIST)) return 0;
  u8 link = after ? after + PCI_CAP_LIST_NEXT : PCI_CAPABILITY_LIST;
  for (unsigned count = 0; count < kMostThatFit; count++) {
    u8 offset = read<u8>(link) & ~3;
    if (!offset || read<u8>(offset) == kind) return offset;
    link = offset + PCI_CAP_LIST_NEXT;
  }
  return 0;
}

Result<void*> Function::map_bytes(unsigned bar, u64 offset, u64 size) const {
  if (bar >= PCI_STD_NUM_BARS) return Error(ENXIO);
  u32 low = read<u32>(PCI_BASE_ADDRESS_0 + 4 * bar);
  u64 base = low & PCI_BASE_ADDRESS_MEM_MASK;
  if (low & PCI_BASE_ADDRESS_MEM_TYPE_64)
    base |= u64{read<u32>(PCI_BASE_ADDRESS_1 + 4 * bar)} << 32;
  u64 start = base + offset;
  if (low & PCI_BASE_ADDRESS_SPACE_IO || !base ||
      !direct_map::add(start, size, direct_map::Kind::kRegisters))
    return Error(ENXIO);
  return at_physical(start);
}

u16 Function::open_ports() const {
  for (unsigned bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
    u32 low = read<u32>(PCI_BASE_ADDRESS_0 + 4 * bar);
    if (low & PCI_BASE_ADDRESS_SPACE_IO) {
      u16 first = low & PCI_BASE_ADDRESS_IO_MASK;
      if (first) set_command_bits(PCI_COMMAND_IO);
      return first;
    }
    if (low & PCI_BASE_ADDRESS_MEM_TYPE_64) bar++;
  }
  return 0;
}

void Function::set_command_bits(u16 bits) const {
  write<u16>(PCI_COMMAND, read<u16>(PCI_COMMAND) | bits);
}

void Function::enable() const {
  auto open_if_above = [this](const Function& bridge) {
    if (is_bridge(bridge) && bridge.read<u8>(PCI_SECONDARY_BUS) <= bus &&
        bus <= bridge.read<u8>(PCI_SUBORDINATE_BUS)) {
      bridge.set_command_bits(kAnswersAndAsks);
    }
  };
  for_each_function(open_if_above, bus);
  set_command_bits(kAnswersAndAsks | PCI_COMMAND_INTX_DISABLE);
}

bool Function::route_interrupt(void (*handler)()) const {
  u8 msi = find_capability(PCI_CAP_ID_MSI), msix = find_capability(PCI_CAP_ID_MSIX);
  if (!msi && !msix) return false;
  auto [address, data] = vtd::message_for(claim_interrupt_vector(handler));

  if (msi) {
    bool is_wide = read<u16>(msi + PCI_MSI_FLAGS) & PCI_MSI_FLAGS_64BIT;
    write<u32>(msi + PCI_MSI_ADDRESS_LO, address);
    if (is_wide) write<u32>(msi + PCI_MSI_ADDRESS_HI, 0);
    write<u16>(msi + (is_wide ? PCI_MSI_DATA_64 : PCI_MSI_DATA_32), data);
    write<u16>(msi + PCI_MSI_FLAGS, PCI_MSI_FLAGS_ENABLE);
    return true;
  }

  return static_cast<bool>(set_message(msix, 0, address, data));
}

// Only ACPI's byte code knows which input of an I/O APIC is the device's own. But the firmware also
// connects the device to an ISA line, for old systems, and notes which. No other driver uses lines,
// so the other devices on that one are taken off it.
bool Function::route_line(void (*handler)(), volatile u32& raise, u32 cause) const {
  constexpr u8 kFirstUsable = 3, kIsaLines = 16;
  u8 line = read<u8>(PCI_INTERRUPT_LINE);
  if (!read<u8>(PCI_INTERRUPT_PIN) || line < kFirstUsable || line >= kIsaLines) return false;
  for_each_function([&](const Function& other) {
    if (other.read<u8>(PCI_INTERRUPT_PIN) && other.read<u8>(PCI_INTERRUPT_LINE) == line)
      other.set_command_bits(PCI_COMMAND_INTX_DISABLE);
  });
  u8 vector = claim_interrupt_vector(handler);
  if (!io_apic::route_isa_edges(line, vector)) return false;

  write<u16>(PCI_COMMAND, read<u16>(PCI_COMMAND) & ~PCI_COMMAND_INTX_DISABLE);
  if (!apic::is_pending(vector)) {
    raise = cause;
    for (Nanoseconds limit = monotonic_now() + 100 * kMillisecond; monotonic_now() < limit;) {
      if (apic::is_pending(vector)) return true;
    }
  }
  set_command_bits(PCI_COMMAND_INTX_DISABLE);
  io_apic::mask_isa(line);
  return false;
}

Result<> Function::set_message(u8 msix, unsigned message, u32 address, u32 data) const {
  u32 table = read<u32>(msix + PCI_MSIX_TABLE);
  volatile MsixEntry* entry = TRY(map<MsixEntry>(
      table & PCI_MSIX_TABLE_BIR, (table & PCI_MSIX_TABLE_OFFSET) + message * sizeof(MsixEntry)));
  write<u16>(msix + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE);
  entry->address_low = address;
  entry->address_high = 0;
  entry->data = data;
  entry->masked = false;
  return {};
}

Result<unsigned> Function::count_queue_interrupts() const {
  u8 msix = find_capability(PCI_CAP_ID_MSIX);
  if (!msix) return Error(EOPNOTSUPP);
  return std::min(core_count(), (read<u16>(msix + PCI_MSIX_FLAGS) & PCI_MSIX_FLAGS_QSIZE) + 1U);
}

Result<unsigned> Function::route_queue_interrupt(unsigned message) const {
  for (unsigned core : {message, 0U}) {
    std::optional<vtd::Message> found = vtd::queue_message_for(core);
    if (!found) continue;
    TRY(set_message(find_capability(PCI_CAP_ID_MSIX), message, found->address, found->data));
    return core;
  }
  return Error(EOPNOTSUPP);
}

unsigned buses_below_first_host_bridge() {
  u8 last = 0;
  auto extend = [&](const Function& function) {
    if (is_bridge(function)) last = std::max(last, function.read<u8>(PCI_SUBORDINATE_BUS));
  };
  for_each_function(extend, 1);
  return last + 1U;
}

const char* explain(int error) {
  switch (error) {
    case ENOMEM: return "there is too little memory";
    case ENXIO: return "its registers have no usable address";
    case EOPNOTSUPP: return "it cannot interrupt by MSI-X";
    case EPROTONOSUPPORT: return "it has only the legacy interface";
    default: return "it does not answer as expected";
  }
}

}  // namespace pci
