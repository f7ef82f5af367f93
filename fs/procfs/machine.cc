// The files of /proc that describe the machine.
#include "fs/procfs/files.hh"
#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/system/load.hh"
#include "kernel/time/units.hh"

namespace proc {
namespace {

CoreTimes all_core_times() {
  CoreTimes sum{};
  for (unsigned core = 0; core < core_count(); core++) {
    CoreTimes times = core_times(core);
    sum.user += times.user;
    sum.nice += times.nice;
    sum.system += times.system;
    sum.idle += times.idle;
    sum.context_switches += times.context_switches;
  }
  return sum;
}

void print_times(TextSink& text, const CoreTimes& times) {
  text.print(" %ld %ld %ld %ld 0 0 0 0 0 0\n", (times.user - times.nice) / kUserTick,
             times.nice / kUserTick, times.system / kUserTick, times.idle / kUserTick);
}

void print_hundredths(TextSink& text, u64 hundredths, char then) {
  text.print("%lu.%02lu%c", hundredths / 100, hundredths % 100, then);
}

struct InterruptKind {
  Event event;
  const char *label, *meaning;
};
constexpr InterruptKind kInterrupts[] = {
    {Event::kNmi, "NMI", "Non-maskable interrupts"},
    {Event::kTimerInterrupt, "LOC", "Local timer interrupts"},
    {Event::kWakeInterrupt, "RES", "Rescheduling interrupts"},
    {Event::kShootdownInterrupt, "TLB", "TLB shootdowns"},
};

u64 all_interrupts() {
  u64 sum = 0;
  for (unsigned core = 0; core < core_count(); core++) {
    sum += count_of(Event::kDeviceInterrupt, core);
    for (const InterruptKind& kind : kInterrupts) sum += count_of(kind.event, core);
  }
  return sum;
}

}  // namespace

void print_core_times(TextSink& text) {
  CoreTimes all = all_core_times();
  text.append("cpu ");
  print_times(text, all);
  for (unsigned core = 0; core < core_count(); core++) {
    text.print("cpu%u", core);
    print_times(text, core_times(core));
  }
  text.print("intr %lu\nctxt %lu\nbtime %ld\nprocesses %lu\nprocs_running %u\n", all_interrupts(),
             all.context_switches, wall_clock_offset() / kSecond, pid_history().count,
             count_runnable_tasks());
  // Nothing waits for a disk, and interrupts defer no work of their own.
  text.append("procs_blocked 0\nsoftirq 0 0 0 0 0 0 0 0 0 0 0\n");
}

void print_interrupts(TextSink& text) {
  text.append("           ");
  for (unsigned core = 0; core < core_count(); core++) text.print("CPU%-8u", core);
  auto print_counts = [&](auto count, auto what) {
    for (unsigned core = 0; core < core_count(); core++) text.print("%10lu ", count(what, core));
  };
  for (u64 vector = kFirstDeviceVector; vector < kFirstDeviceVector + claimed_vectors(); vector++) {
    text.print("\n%3lu: ", vector);
    print_counts(count_interrupts, vector);
    std::optional<unsigned> line = isa_line_of(vector);
    line ? text.print("  IO-APIC  ISA line %u", *line) : text.append("  PCI");
  }
  text.print("\n%3u: ", unsigned{kQueueVector});
  print_counts(count_interrupts, kQueueVector);
  text.append("  PCI-MSI  queues of disks and network cards");
  for (auto [event, label, meaning] : kInterrupts) {
    text.print("\n%s: ", label);
    print_counts(count_of, event);
    text.print("  %s", meaning);
  }
  text.append("\n");
}

void print_load(TextSink& text) {
  constexpr u64 kHalf = 1 << (kLoadShift - 1);
  for (u64 load : load_averages()) print_hundredths(text, (load * 100 + kHalf) >> kLoadShift, ' ');
  text.print("%u/%u %d\n", count_runnable_tasks(), count_tasks(), pid_history().newest);
}

void print_uptime(TextSink& text) {
  print_hundredths(text, monotonic_now() / (kSecond / 100), ' ');
  print_hundredths(text, all_core_times().idle / (kSecond / 100), '\n');
}

}  // namespace proc
