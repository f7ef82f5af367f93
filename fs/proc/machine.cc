// The files of /proc that describe the machine.
#include <cpuid.h>

#include "fs/proc/files.hh"
#include "kernel/proc/load.hh"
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

enum Register : u8 { kEax, kEbx, kEcx, kEdx };

// All zero for a leaf that the processor lacks.
std::array<u32, 4> identify(u32 leaf) {
  std::array<u32, 4> words{};
  __get_cpuid_count(leaf, 0, &words[kEax], &words[kEbx], &words[kEcx], &words[kEdx]);
  return words;
}

void print_characters(TextSink& text, u32 word) {
  text.print("%.4s", reinterpret_cast<const char*>(&word));
}

// Those that a program can use, and is likely to look for here.
void print_features(TextSink& text) {
  struct Feature {
    const char* name;
    u32 leaf;
    Register word;
    u32 bit;
  };
  static constexpr Feature kFeatures[] = {
      {"cx8", 1, kEdx, bit_CMPXCHG8B},   {"cmov", 1, kEdx, bit_CMOV},
      {"mmx", 1, kEdx, bit_MMX},         {"fxsr", 1, kEdx, bit_FXSAVE},
      {"sse", 1, kEdx, bit_SSE},         {"sse2", 1, kEdx, bit_SSE2},
      {"pni", 1, kEcx, bit_SSE3},        {"pclmulqdq", 1, kEcx, bit_PCLMUL},
      {"ssse3", 1, kEcx, bit_SSSE3},     {"fma", 1, kEcx, bit_FMA},
      {"cx16", 1, kEcx, bit_CMPXCHG16B}, {"sse4_1", 1, kEcx, bit_SSE4_1},
      {"sse4_2", 1, kEcx, bit_SSE4_2},   {"popcnt", 1, kEcx, bit_POPCNT},
      {"aes", 1, kEcx, bit_AES},         {"xsave", 1, kEcx, bit_OSXSAVE},
      {"avx", 1, kEcx, bit_AVX},         {"rdrand", 1, kEcx, bit_RDRND},
      {"bmi1", 7, kEbx, bit_BMI},        {"avx2", 7, kEbx, bit_AVX2},
      {"bmi2", 7, kEbx, bit_BMI2},       {"avx512f", 7, kEbx, bit_AVX512F},
      {"sha_ni", 7, kEbx, bit_SHA},
  };
  text.append("flags\t\t: fpu tsc syscall nx lm");
  for (const Feature& feature : kFeatures) {
    if (identify(feature.leaf)[feature.word] & feature.bit) text.print(" %s", feature.name);
  }
}

void print_model(TextSink& text) {
  constexpr u32 kFirstNameLeaf = 0x80000002, kLastNameLeaf = 0x80000004;
  text.append("vendor_id\t: ");
  for (Register word : {kEbx, kEdx, kEcx}) print_characters(text, identify(0)[word]);
  u32 version = identify(1)[kEax];
  text.print("\ncpu family\t: %u\nmodel\t\t: %u\nmodel name\t: ",
             (version >> 8 & 0xf) + (version >> 20 & 0xff),
             (version >> 4 & 0xf) | (version >> 12 & 0xf0));
  for (u32 leaf = kFirstNameLeaf; leaf <= kLastNameLeaf; leaf++) {
    for (u32 word : identify(leaf)) print_characters(text, word);
  }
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
    text.append("\n\n");
  }
}

}  // namespace proc
