#include "kernel/boot/features.hh"

#include "kernel/arch/cpu/features.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/lib/string.hh"

namespace {

constexpr cpu::Feature kMonitor{1, &cpu::Leaf::ecx, 3}, kPcid{1, &cpu::Leaf::ecx, 17},
    kDeadlineTimer{1, &cpu::Leaf::ecx, 24}, kFsGsBase{7, &cpu::Leaf::ebx, 0},
    kErms{7, &cpu::Leaf::ebx, 9}, kRdpid{7, &cpu::Leaf::ecx, 22}, kFsrm{7, &cpu::Leaf::edx, 4},
    kRdtscp{0x8000'0001, &cpu::Leaf::edx, 27};

bool has_xsaveopt() {
  constexpr u32 kXsaveLeaf = 0xd;
  return cpu::has(cpu::kXsave) && cpu::identify(kXsaveLeaf, 1).eax & 1;
}

// It has to rest as hlt does, in the state C1, and to end at an interrupt that is masked.
bool has_sound_mwait() {
  constexpr u32 kMwaitLeaf = 5, kEndsAtMaskedInterrupts = 3, kC1States = 0xf0;
  cpu::Leaf mwait = cpu::identify(kMwaitLeaf);
  return cpu::has(kMonitor) && (mwait.ecx & kEndsAtMaskedInterrupts) == kEndsAtMaskedInterrupts &&
         mwait.edx & kC1States && !cpu::monitor_misses_writes();
}

void choose_string_instructions() {
  if (cpu::has(kFsrm)) {
    string_tuning = {.long_run = 129, .short_moves_are_fast = true};
  } else if (cpu::has(kErms)) {
    string_tuning.long_run = 64;
  }
}

}  // namespace

void choose_processor_features() {
  const BootInfo& boot = boot_info();
  cpu::in_use = {
      .pcid = cpu::has(kPcid) && !boot.option("nopcid"),
      .fsgsbase = cpu::has(kFsGsBase) && !boot.option("nofsgsbase"),
      .xsaveopt = has_xsaveopt() && !boot.option("noxsaveopt"),
      .mwait = has_sound_mwait() && boot.option("idle") != "halt",
      .deadline_timer = cpu::has(kDeadlineTimer) && boot.option("lapic") != "notscdeadline",
  };
  choose_string_instructions();
}

void enable_processor_features(const Processor& processor) {
  constexpr u64 kCr4FsGsBase = 1 << 16, kCr4Pcid = 1 << 17;
  if (cpu::in_use.fsgsbase) cpu::set_cr4_bits(kCr4FsGsBase);
  if (cpu::in_use.pcid) cpu::set_cr4_bits(kCr4Pcid);

  // Programs read it with rdtscp or rdpid, and expect Linux's layout.
  constexpr u32 kTscAuxMsr = 0xc000'0103;
  if (cpu::has(kRdtscp) || cpu::has(kRdpid))
    cpu::write_msr(kTscAuxMsr, processor.node << 12 | this_core());
}
