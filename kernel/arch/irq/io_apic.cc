#include "kernel/arch/irq/io_apic.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/acpi.hh"
#include "kernel/arch/irq/vtd.hh"
#include "kernel/arch/mmu/direct_map.hh"

namespace io_apic {
namespace {

constexpr u32 kActiveLow = 1 << 13, kMasked = 1 << 16;

class Controller {
 public:
  explicit Controller(acpi::Record entry)
      : registers_(at_physical<volatile u32>(entry.at<u32>(4))), first_line_(entry.at<u32>(8)) {}

  bool answers() const { return select(kVersion) != ~0U && select(kVersion) != 0; }
  u32 first_line() const { return first_line_; }
  u32 end_line() const { return first_line_ + (select(kVersion) >> 16 & 0xff) + 1; }

  // The firmware relies on such a line, to hear of overheating or to imitate a keyboard.
  bool calls_firmware(u32 line) const {
    constexpr u32 kSmiDelivery = 2;
    return (select(entry_of(line)) >> 8 & 7) == kSmiDelivery;
  }

  bool is_masked(u32 line) const { return select(entry_of(line)) & kMasked; }

  // An entry holds the message that it sends, with the address's middle bits in its upper half.
  void set(u32 line, u32 setting, u32 address = 0) const {
    u32 entry = entry_of(line);
    select(entry + 1) = address << 12 & 0xffff'0000;
    select(entry) = setting;
  }

 private:
  static constexpr u32 kVersion = 1, kFirstEntry = 0x10;
  u32 entry_of(u32 line) const { return kFirstEntry + 2 * (line - first_line_); }
  volatile u32& select(u32 number) const {
    registers_[0] = number;
    return registers_[4];
  }

  volatile u32* registers_;
  u32 first_line_;
};

void for_each_entry(acpi::MadtType wanted, auto visit) {
  acpi::find_table("APIC").for_each_entry(acpi::kMadtEntries, [&](u8 type, acpi::Record entry) {
    if (type == wanted) visit(entry);
  });
}

void for_each_controller(auto visit) {
  for_each_entry(acpi::kIoApic, [&](acpi::Record entry) {
    constexpr u64 kSize = 0x20;
    if (!direct_map::add(entry.at<u32>(4), kSize, direct_map::Kind::kRegisters)) return;
    if (Controller controller(entry); controller.answers()) visit(controller);
  });
}

// Moves its vectors clear of the exceptions first, for the sake of spurious interrupts.
void silence_8259(u16 port, u8 first_vector, u8 wiring) {
  constexpr u8 kInitialise = 0x11, k8086Mode = 1, kAllMasked = 0xff;
  cpu::write_port<u8>(port, kInitialise);
  for (u8 byte : {first_vector, wiring, k8086Mode, kAllMasked}) cpu::write_port<u8>(port + 1, byte);
}

struct IsaLine {
  explicit IsaLine(unsigned isa_line) : line(isa_line) {
    for_each_entry(acpi::kSourceOverride, [&](acpi::Record entry) {
      if (entry.at<u8>(3) != isa_line) return;
      line = entry.at<u32>(4);
      u16 flags = entry.at<u16>(8);
      if ((flags & 3) == 3) polarity = kActiveLow;
      if ((flags >> 2 & 3) == 3) trigger = vtd::Trigger::kLevel;
    });
  }

  void with_controller(auto visit) const {
    for_each_controller([&](const Controller& controller) {
      if (line >= controller.first_line() && line < controller.end_line()) visit(controller);
    });
  }
  void route(u8 vector) const {
    vtd::Message message = vtd::message_for(vector, trigger);
    with_controller([&](const Controller& controller) {
      controller.set(line, message.data | polarity, message.address);
    });
  }

  u32 line, polarity = 0;
  vtd::Trigger trigger = vtd::Trigger::kEdge;
};

}  // namespace

void silence() {
  silence_8259(0x20, 32, 4);
  silence_8259(0xa0, 40, 2);
  for_each_controller([](const Controller& controller) {
    for (u32 line = controller.first_line(), end = controller.end_line(); line < end; line++) {
      if (!controller.calls_firmware(line)) controller.set(line, kMasked);
    }
  });
}

void route_isa(unsigned line, u8 vector) { IsaLine(line).route(vector); }

bool route_isa_edges(unsigned line, u8 vector) {
  IsaLine isa(line);
  bool is_free = false;
  isa.with_controller(
      [&](const Controller& controller) { is_free = controller.is_masked(isa.line); });
  isa.trigger = vtd::Trigger::kEdge;
  if (is_free) isa.route(vector);
  return is_free;
}

void mask_isa(unsigned line) {
  IsaLine isa(line);
  isa.with_controller([&](const Controller& controller) { controller.set(isa.line, kMasked); });
}

}  // namespace io_apic
