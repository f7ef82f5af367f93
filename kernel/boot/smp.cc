#include "kernel/boot/smp.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/fpu.hh"
#include "kernel/arch/cpu/gdt.hh"
#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/arch/mmu/direct_map.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/boot/features.hh"
#include "kernel/lib/string.hh"
#include "kernel/log/log.hh"
#include "kernel/mem/boot_memory.hh"
#include "kernel/time/calibration.hh"

extern "C" {
extern const u8 trampoline_start[], trampoline_end[];

// For the one core that is starting. boot.S reads the first two fields.
[[gnu::used]] struct CoreLaunch {
  u64 root;
  void* stack_top;
  std::atomic<bool> answered;
} core_launch;
}

namespace {

std::atomic<void (*)()> continuation;

bool await_answer(Nanoseconds patience) {
  Nanoseconds deadline = monotonic_now() + patience;
  while (!core_launch.answered.load() && monotonic_now() < deadline) relax();
  return core_launch.answered.load();
}

// Copies the code at which processors start to a page of RAM that real mode can reach.
std::optional<u64> place_trampoline() {
  constexpr u64 kLowest = 0x8000, kEndOfLowMemory = 0xa0000;
  for (const PhysicalRange& range : boot_info().memory) {
    u64 page = round_up(std::max(range.start, kLowest), kPageSize);
    if (page + kPageSize > std::min(range.end, kEndOfLowMemory)) continue;
    if (page < boot_info().initramfs.end && page + kPageSize > boot_info().initramfs.start)
      continue;
    copy_bytes(at_physical(page),
               at_physical(reinterpret_cast<u64>(trampoline_start) + image_displacement),
               trampoline_end - trampoline_start);
    return page;
  }
  return std::nullopt;
}

// Returns what went wrong, or null.
const char* start(const Processor& processor, CoreMemory memory, u64 trampoline) {
  if (!memory.variables || !memory.stack_top) return "there is no memory for it";
  core_offsets[core_count()] = static_cast<u8*>(memory.variables) - percpu_start;
  started_processors[core_count()] = processor;
  core_launch.root = paging::kernel_root();
  core_launch.stack_top = memory.stack_top;
  core_launch.answered.store(false);

  for (Nanoseconds patience : {200 * kMicrosecond, 5 * kSecond}) {
    apic::send_startup(processor.apic_id, trampoline);
    if (!await_answer(patience)) continue;
    if (share_clock_with_new_core() || boot_info().option("tsc") == "reliable") return nullptr;
    return "its time-stamp counter disagrees (tsc=reliable accepts that)";
  }
  return "it does not answer";
}

}  // namespace

extern "C" [[gnu::used, noreturn]] void start_other_core() {
  enable_traps_on_this_core(core_count());
  direct_map::enable_write_combining();
  locate_this_core(started_processors[core_count()]);
  cpu::work_around_errata();
  enable_processor_features(processor_of(this_core()));
  fpu::enable_on_this_core();
  apic::enable_on_this_core();
  core_launch.answered.store(true);
  adopt_boot_core_clock();

  while (!continuation.load()) cpu::wait_for_interrupt();
  continuation.load()();
  cpu::halt();
}

void start_other_cores() {
  std::span listed = listed_processors();
  size_t limit =
      std::clamp(boot_info().number("maxcpus").value_or(kMaxCores), u64{1}, listed.size());
  std::span others = listed.subspan(1, limit - 1);
  if (others.empty()) return;

  std::optional<u64> trampoline = place_trampoline();
  if (!trampoline) return log_warning("no other CPU can start: there is no RAM below 640 KiB");

  for (const Processor& processor : others) {
    if (apic::can_reach(processor.apic_id)) apic::send_init(processor.apic_id);
  }
  spin_for(10 * kMillisecond);
  for (const Processor& processor : others) {
    const char* trouble = "only x2APIC mode could reach it";
    if (apic::can_reach(processor.apic_id)) {
      trouble = start(processor, allocate_core_memory(processor.node, percpu_end - percpu_start),
                      *trampoline);
      if (trouble) apic::send_init(processor.apic_id);  // or it could run as some other core
    }
    if (trouble) {
      log_warning("the CPU with APIC ID %u did not start: %s", processor.apic_id, trouble);
    } else {
      running_cores++;
    }
  }
}

void release_other_cores(void (*run)()) {
  continuation.store(run);
  for (unsigned core = 1; core < core_count(); core++) interrupt_core(core);
}
