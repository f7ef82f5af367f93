#include "kernel/log/machine_check.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/lib/format.hh"
#include "kernel/time/clock.hh"

void report_machine_check() {
  constexpr cpu::Feature kHasBanks{1, &cpu::Leaf::edx, 14};
  constexpr u32 kCapabilitiesMsr = 0x179, kStatusMsr = 0x401, kAddressMsr = 0x402, kMiscMsr = 0x403;
  constexpr u32 kMostBanks = 32;  // that these registers reach
  constexpr u64 kValid = u64{1} << 63, kUncorrected = u64{1} << 61, kHasMisc = u64{1} << 59,
                kHasAddress = u64{1} << 58;
  FixedText<1024> banks;
  bool is_cause = false;
  u32 count = cpu::has(kHasBanks) ? cpu::read_msr(kCapabilitiesMsr) & 0xff : 0;
  for (u32 bank = 0; bank < std::min(count, kMostBanks); bank++) {
    u64 status = cpu::read_msr(kStatusMsr + 4 * bank);
    if (!(status & kValid)) continue;
    is_cause |= (status & kUncorrected) != 0;
    banks.print("\nbank %u: status %lx", bank, status);
    if (status & kHasAddress) banks.print(", address %lx", cpu::read_msr(kAddressMsr + 4 * bank));
    if (status & kHasMisc) banks.print(", misc %lx", cpu::read_msr(kMiscMsr + 4 * bank));
  }
  // Intel's processors tell every core. Only the first to panic is heard, so let it be one that
  // knows.
  if (!is_cause && core_count() > 1) spin_for(100 * kMillisecond);
  panic("machine check%.*s", static_cast<int>(banks.view().size()), banks.view().data());
}
