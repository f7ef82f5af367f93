#include "kernel/arch/smp.hh"

#include "kernel/arch/apic.hh"
#include "kernel/arch/cpu.hh"
#include "kernel/arch/descriptors.hh"
#include "kernel/arch/fpu.hh"
#include "kernel/arch/paging.hh"
#include "kernel/arch/topology.hh"
#include "kernel/arch/trap.hh"
#include "kernel/drivers/console.hh"
#include "kernel/lib/string.hh"
#include "kernel/time/calibration.hh"

extern "C" {
extern const u8 trampoline_start[], trampoline_end[], percpu_start[], percpu_end[];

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

bool start(const Processor& processor, CoreMemory memory) {
  if (!memory.variables || !memory.stack_top) return false;
  core_offsets[core_count()] = static_cast<u8*>(memory.variables) - percpu_start;
  started_processors[core_count()] = processor;
  core_launch.root = paging::kernel_root();
  core_launch.stack_top = memory.stack_top;
  core_launch.answered.store(false);

  for (Nanoseconds patience : {200 * kMicrosecond, 5 * kSecond}) {
    apic::send_startup(processor.apic_id, TRAMPOLINE_ADDRESS);
    if (await_answer(patience)) {
      share_clock_with_new_core();
      return true;
    }
  }
  apic::send_init(processor.apic_id);  // so that it cannot start late, as some other core
  return false;
}

}  // namespace

extern "C" [[gnu::used, noreturn]] void start_other_core() {
  enable_traps_on_this_core(core_count());
  fpu::enable_on_this_core();
  apic::enable_on_this_core();
  core_launch.answered.store(true);
  adopt_boot_core_clock();

  while (!continuation.load()) cpu::wait_for_interrupt();
  continuation.load()();
  cpu::halt();
}

void start_other_cores(CoreMemory (*allocate)(unsigned node, size_t variables_size)) {
  std::span listed = listed_processors();
  size_t limit =
      std::clamp(boot_info().number("maxcpus").value_or(kMaxCores), u64{1}, listed.size());
  std::span others = listed.subspan(1, limit - 1);
  if (others.empty()) return;

  copy_bytes(at_physical(TRAMPOLINE_ADDRESS), trampoline_start, trampoline_end - trampoline_start);
  for (const Processor& processor : others) apic::send_init(processor.apic_id);
  spin_for(10 * kMillisecond);
  for (const Processor& processor : others) {
    if (start(processor, allocate(processor.node, percpu_end - percpu_start))) {
      running_cores++;
    } else {
      log_warning("the CPU with APIC ID %u did not start", processor.apic_id);
    }
  }
}

void release_other_cores(void (*run)()) {
  continuation.store(run);
  for (unsigned core = 1; core < core_count(); core++) interrupt_core(core);
}
