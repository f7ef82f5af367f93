#include "kernel/time/stated_rate.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/cpu/model.hh"

namespace {

cpu::Leaf hyperv_features() {
  return cpu::hypervisor_leaves("Microsoft Hv") == cpu::kFirstHypervisorLeaf
             ? cpu::identify(cpu::kFirstHypervisorLeaf + 3)
             : cpu::Leaf{};
}

u64 rate_from_hyperv() {
  constexpr u32 kMayAsk = 1 << 11, kKnowsRates = 1 << 8, kRateMsr = 0x4000'0022;
  cpu::Leaf features = hyperv_features();
  return features.eax & kMayAsk && features.edx & kKnowsRates ? cpu::read_msr(kRateMsr) : 0;
}

// KVM fills in how to turn cycles into nanoseconds, before the guest's next instruction.
u64 rate_from_kvm() {
  constexpr u32 kHasClock = 1 << 3, kClockMsr = 0x4b56'4d01, kEnabled = 1;
  alignas(32) static volatile struct {
    u64 version, cycles, nanoseconds;
    u32 multiplier;  // a fraction of 2^32
    std::int8_t shift;
  } clock;
  u32 base = cpu::hypervisor_leaves("KVMKVMKVM");
  if (!base || !(cpu::identify(base + 1).eax & kHasClock)) return 0;
  cpu::write_msr(kClockMsr, image_physical(const_cast<const u64*>(&clock.version)) | kEnabled);
  cpu::write_msr(kClockMsr, 0);
  if (!clock.multiplier || clock.shift < -31 || clock.shift > 31) return 0;
  u64 rate = (u64{1'000'000'000} << 32) / clock.multiplier;
  return clock.shift < 0 ? rate << -clock.shift : rate >> clock.shift;
}

u64 rate_from_xen() {
  u32 base = cpu::hypervisor_leaves("XenVMMXenVMM");
  return base ? cpu::identify(base + 3).ecx * u64{1000} : 0;
}

// VMware defined this leaf, and others have taken it up.
u64 rate_from_timing_leaf() {
  return cpu::has(cpu::kHypervisor)
             ? cpu::identify(cpu::kFirstHypervisorLeaf + 0x10).eax * u64{1000}
             : 0;
}

}  // namespace

u64 rate_from_hypervisor() {
  return rate_from_hyperv() ?: rate_from_kvm() ?: rate_from_xen() ?: rate_from_timing_leaf();
}

u64 rate_from_crystal() {
  auto [denominator, numerator, crystal, unused] = cpu::identify(0x15);
  return denominator ? u64{crystal} * numerator / denominator : 0;
}

u64 nominal_rate() { return (cpu::identify(0x16).eax & 0xffff) * u64{1'000'000}; }

bool has_hyperv_counter() { return hyperv_features().eax >> 1 & 1; }

u32 read_hyperv_counter() {
  constexpr u32 kCounterMsr = 0x4000'0020;
  return cpu::read_msr(kCounterMsr);
}
