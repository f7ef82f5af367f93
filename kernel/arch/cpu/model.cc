#include "kernel/arch/cpu/model.hh"

#include "kernel/lib/string.hh"

namespace cpu {

u32 hypervisor_leaves(std::string_view signature) {
  if (!has(kHypervisor)) return 0;
  for (u32 base = kFirstHypervisorLeaf; base < kFirstHypervisorLeaf + 0x1000; base += 0x100) {
    Leaf leaf = identify(base);
    std::array words = {leaf.ebx, leaf.ecx, leaf.edx};
    if (std::string_view(reinterpret_cast<const char*>(&words), sizeof words)
            .starts_with(signature))
      return base;
  }
  return 0;
}

std::array<char, 13> vendor() {
  Leaf leaf = identify(0);
  std::array words = {leaf.ebx, leaf.edx, leaf.ecx};
  std::array<char, 13> name{};
  copy_bytes(name.data(), words.data(), sizeof words);
  return name;
}

std::array<char, 49> model_name() {
  constexpr u32 kFirstLeaf = 0x8000'0002;
  std::array leaves = {identify(kFirstLeaf), identify(kFirstLeaf + 1), identify(kFirstLeaf + 2)};
  std::string_view padded(reinterpret_cast<const char*>(leaves.data()), sizeof leaves);
  while (padded.starts_with(' ')) padded.remove_prefix(1);
  std::array<char, 49> name{};
  padded.copy(name.data(), padded.size());
  return name;
}

unsigned family() {
  u32 version = identify(1).eax;
  return (version >> 8 & 0xf) + (version >> 20 & 0xff);
}

// Dunnington, Nehalem-EX, Westmere-EX, Goldmont and Lunar Lake, for which Linux has workarounds.
bool monitor_misses_writes() {
  constexpr std::array kModels = {0x1dU, 0x2eU, 0x2fU, 0x5cU, 0xbdU};
  u32 version = identify(1).eax;
  u32 model = (version >> 4 & 0xf) | (version >> 12 & 0xf0);
  return std::string_view(vendor().data()) == "GenuineIntel" && family() == 6 &&
         std::ranges::count(kModels, model) > 0;
}

namespace {

// AMD's erratum 400: once all its cores have halted, an Opteron may enter the state C1E, which
// stops their timers.
void keep_timers_running() {
  constexpr u32 kInterruptPendingMsr = 0xc001'0055;
  constexpr u64 kSleepWhenAllHalt = 3 << 27;
  if (family() != 0x10) return;
  write_msr(kInterruptPendingMsr, read_msr(kInterruptPendingMsr) & ~kSleepWhenAllHalt);
}

// Otherwise rdtsc can pass an lfence. Families 0Fh and 11h have no such setting, and need none.
void make_lfence_wait() {
  constexpr Feature kAlwaysWaits{0x8000'0021, &Leaf::eax, 2};
  constexpr u32 kDecodeConfigurationMsr = 0xc001'1029;
  constexpr u64 kLfenceWaits = 2;
  if (family() < 0x10 || family() == 0x11 || has(kAlwaysWaits)) return;
  write_msr(kDecodeConfigurationMsr, read_msr(kDecodeConfigurationMsr) | kLfenceWaits);
}

}  // namespace

// A hypervisor sees to these itself, and may refuse a guest the registers.
void work_around_errata() {
  std::array name = vendor();
  std::string_view maker = name.data();
  if ((maker != "AuthenticAMD" && maker != "HygonGenuine") || has(kHypervisor)) return;
  keep_timers_running();
  make_lfence_wait();
}

}  // namespace cpu
