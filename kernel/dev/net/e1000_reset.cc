// The steps and delays are those that Intel's drivers take for each chip.
#include "kernel/dev/net/e1000_reset.hh"

#include <linux/pci_regs.h>

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/dev/net/e1000_registers.hh"
#include "kernel/time/clock.hh"

namespace e1000 {
namespace {

constexpr u32 kStopMastering = 1 << 2, kLinkReset = 1 << 3, kLinkUp = 1 << 6, kReset = 1 << 26;

// Intel's drivers go on after a wait that fails, since the reset may still cure the card.
void await(Nanoseconds patience, auto done) {
  for (Nanoseconds end = monotonic_now() + patience; !done() && monotonic_now() < end;)
    spin_for(100 * kMicrosecond);
}

struct Chip {
  const pci::Function& function;
  volatile u32* registers;

  volatile u32& at(Register offset) const { return registers[offset / sizeof(u32)]; }
  void change(Register offset, u32 set, u32 clear = 0) const {
    at(offset) = (at(offset) & ~clear) | set;
  }
  bool is_one_of(std::initializer_list<u16> devices) const {
    return std::ranges::count(devices, function.device()) > 0;
  }

  // A reset in the middle of a transfer can hang the bus.
  void finish_transfers() const {
    at(kMask) = ~0U;
    at(kReceiveControl) = 0;
    at(kTransmitControl) = 0;
    [[maybe_unused]] u32 after_those_writes = at(kStatus);
    spin_for(10 * kMillisecond);
  }

  // Most of these cannot acknowledge a write to memory that resets them.
  void reset_on_pci() const {
    constexpr u32 kAnswersArp = 1 << 13;
    finish_transfers();
    if (is_one_of({0x1026, 0x1079})) {  // the 82545GM and 82546GB
      at(kControlShadow) = at(kControl) | kReset;
    } else if (u16 window = function.open_ports()) {
      cpu::write_port<u32>(window, kControl);
      cpu::write_port<u32>(window + 4, at(kControl) | kReset);
    } else {
      change(kControl, kReset);
    }
    spin_for(20 * kMillisecond);
    if (!is_one_of({0x100c})) change(kManagementControl, 0, kAnswersArp);  // the 82544 has none
  }

  void reset_on_express() const {
    constexpr u32 kStillMastering = 1 << 19, kOwnsPhy = 1 << 5, kEepromRead = 1 << 9;
    bool shares_phy = is_one_of({0x108c, 0x109a, 0x10d3, 0x10f6});  // the 82573 and 82574
    change(kControl, kStopMastering);
    await(80 * kMillisecond, [&] { return !(at(kStatus) & kStillMastering); });
    finish_transfers();
    if (shares_phy) {
      await(20 * kMillisecond, [&] {
        change(kExtendedConfiguration, kOwnsPhy);
        return at(kExtendedConfiguration) & kOwnsPhy;
      });
    }
    change(kControl, kReset);
    spin_for(25 * kMillisecond);
    await(10 * kMillisecond, [&] { return at(kEepromControl) & kEepromRead; });
    if (shares_phy) change(kExtendedConfiguration, 0, kOwnsPhy);
  }
};

}  // namespace

Result<> reset(const pci::Function& function, volatile u32* registers) {
  Chip chip{function, registers};
  function.find_capability(PCI_CAP_ID_EXP) ? chip.reset_on_express() : chip.reset_on_pci();
  chip.at(kMask) = ~0U;
  chip.at(kInterruptCauses) = ~0U;
  if (chip.at(kControl) & kReset) return Error(EIO);
  chip.change(kControl, kLinkUp, kLinkReset | kStopMastering);
  return {};
}

}  // namespace e1000
