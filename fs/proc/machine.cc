// The files of /proc that describe the machine.
#include "fs/proc/files.hh"
#include "kernel/sched/load.hh"
#include "kernel/time/units.hh"

namespace proc {
namespace {

CoreTimes all_core_times() {
  CoreTimes sum{};
  for (unsigned core = 0; core < core_count(); core++) {
    CoreTimes times = core_times(core);
    sum.user += times.user;
    sum.system += times.system;
    sum.idle += times.idle;
    sum.context_switches += times.context_switches;
  }
  return sum;
}

void print_times(TextSink& text, const CoreTimes& times) {
  text.print(" %ld 0 %ld %ld 0 0 0 0 0 0\n", times.user / kUserTick, times.system / kUserTick,
             times.idle / kUserTick);
}

void print_hundredths(TextSink& text, u64 hundredths, char then) {
  text.print("%lu.%02lu%c", hundredths / 100, hundredths % 100, then);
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
  text.print("intr 0\nctxt %lu\nbtime %ld\nprocesses 0\nprocs_running %u\nprocs_blocked 0\n",
             all.context_switches, wall_clock_offset() / kSecond, count_runnable_tasks());
}

void print_memory(TextSink& text) {
  MemoryUsage memory = memory_usage();
  auto line = [&](const char* label, u64 pages) {
    text.print("%-16s%8lu kB\n", label, pages * kPageSize / 1024);
  };
  line("MemTotal:", memory.total_pages);
  line("MemFree:", memory.free_pages);
  line("MemAvailable:", memory.free_pages);
  // Files live in memory and nowhere else, so there is no cache to give back.
  for (const char* label : {"Buffers:", "Cached:", "SwapCached:", "SwapTotal:", "SwapFree:",
                            "Dirty:", "Writeback:", "SReclaimable:"}) {
    line(label, 0);
  }
}

void print_paging(TextSink& text) {
  text.print("nr_free_pages %lu\npgpgin 0\npgpgout 0\npswpin 0\npswpout 0\n",
             memory_usage().free_pages);
}

void print_load(TextSink& text) {
  for (u64 load : load_averages()) print_hundredths(text, load * 100 >> kLoadShift, ' ');
  // The last field is the newest ID on Linux. Abel's IDs come in no order.
  text.print("%u/%u 0\n", count_runnable_tasks(), count_tasks());
}

void print_uptime(TextSink& text) {
  print_hundredths(text, monotonic_now() / (kSecond / 100), ' ');
  print_hundredths(text, all_core_times().idle / (kSecond / 100), '\n');
}

}  // namespace proc
