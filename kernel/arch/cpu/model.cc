#include "kernel/arch/cpu/model.hh"

#include "kernel/lib/string.hh"

namespace cpu {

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

// AMD's erratum 400: once all its cores have halted, an Opteron may enter the state C1E, which
// stops their timers.
void work_around_errata() {
  constexpr u32 kInterruptPendingMsr = 0xc001'0055;
  constexpr u64 kSleepWhenAllHalt = 3 << 27;
  if (std::string_view(vendor().data()) != "AuthenticAMD" || family() != 0x10 || has(kHypervisor))
    return;
  write_msr(kInterruptPendingMsr, read_msr(kInterruptPendingMsr) & ~kSleepWhenAllHalt);
}

}  // namespace cpu
