// The files of /proc that describe the machine.
#include "fs/proc/files.hh"
#include "fs/proc/topology.hh"
#include "kernel/arch/model.hh"
#include "kernel/sched/load.hh"
#include "kernel/time/calibration.hh"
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

// Those that a program can use, and is likely to look for here.
void print_features(TextSink& text) {
  constexpr auto ebx = &cpu::Leaf::ebx, ecx = &cpu::Leaf::ecx, edx = &cpu::Leaf::edx;
  static constexpr std::pair<const char*, cpu::Feature> kFeatures[] = {
      {"cx8", {1, edx, 8}},      {"cmov", {1, edx, 15}},     {"mmx", {1, edx, 23}},
      {"fxsr", {1, edx, 24}},    {"sse", {1, edx, 25}},      {"sse2", {1, edx, 26}},
      {"pni", {1, ecx, 0}},      {"pclmulqdq", {1, ecx, 1}}, {"ssse3", {1, ecx, 9}},
      {"fma", {1, ecx, 12}},     {"cx16", {1, ecx, 13}},     {"sse4_1", {1, ecx, 19}},
      {"sse4_2", {1, ecx, 20}},  {"popcnt", {1, ecx, 23}},   {"aes", {1, ecx, 25}},
      {"xsave", {1, ecx, 27}},   {"avx", {1, ecx, 28}},      {"rdrand", {1, ecx, 30}},
      {"bmi1", {7, ebx, 3}},     {"avx2", {7, ebx, 5}},      {"bmi2", {7, ebx, 8}},
      {"avx512f", {7, ebx, 16}}, {"sha_ni", {7, ebx, 29}},   {"hypervisor", cpu::kHypervisor},
  };
  text.append("flags\t\t: fpu tsc syscall nx lm");
  for (auto [name, feature] : kFeatures) {
    if (cpu::has(feature)) text.print(" %s", name);
  }
}

void print_model(TextSink& text) {
  text.append("vendor_id\t: ");
  text.append(cpu::vendor().data());
  u32 version = cpu::identify(1).eax;
  text.print("\ncpu family\t: %u\nmodel\t\t: %u\nmodel name\t: ", cpu::family(),
             (version >> 4 & 0xf) | (version >> 12 & 0xf0));
  text.append(cpu::model_name().data());
  u64 kilohertz = timestamp_hertz() / 1000;
  text.print("\ncpu MHz\t\t: %lu.%03lu", kilohertz / 1000, kilohertz % 1000);
  text.print("\nstepping\t: %u\ncache_alignment\t: %zu\n", version & 0xf, kCacheLine);
  print_features(text);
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

void print_processors(TextSink& text) {
  FixedText<512> model;
  print_model(model);
  for (unsigned core = 0; core < core_count(); core++) {
    text.print("processor\t: %u\n", core);
    text.append(model.view());
    text.append("\n");
    print_place(text, core);
    text.append("\n");
  }
}

}  // namespace proc
