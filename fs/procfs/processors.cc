// /proc/cpuinfo.
#include "fs/procfs/files.hh"
#include "fs/procfs/topology.hh"
#include "kernel/arch/cpu/caches.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/time/calibration.hh"

namespace proc {
namespace {

constexpr u32 kExtended = 0x8000'0000;

// Linux's names for the bits of one word from CPUID, lowest first. A dash is a bit that it does
// not show, or a feature that needs something of the kernel which Abel does not do.
struct FeatureWord {
  u32 leaf, subleaf;
  u32 cpu::Leaf::* word;
  std::string_view names;
};
constexpr FeatureWord kFeatureWords[] = {
    {1, 0, &cpu::Leaf::edx,
     "fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov pat pse36 pn clflush - dts "
     "acpi mmx fxsr sse sse2 ss ht tm ia64 pbe"},
    {kExtended + 1, 0, &cpu::Leaf::edx,
     "- - - - - - - - - - - syscall - - - - - - - mp nx - mmxext - - fxsr_opt pdpe1gb rdtscp - lm "
     "3dnowext 3dnow"},
    {1, 0, &cpu::Leaf::ecx,
     "pni pclmulqdq dtes64 monitor ds_cpl vmx smx est tm2 ssse3 cid sdbg fma cx16 xtpr pdcm - pcid "
     "dca sse4_1 sse4_2 x2apic movbe popcnt tsc_deadline_timer aes xsave - avx f16c rdrand "
     "hypervisor"},
    {kExtended + 1, 0, &cpu::Leaf::ecx,
     "lahf_lm cmp_legacy svm extapic cr8_legacy abm sse4a misalignsse 3dnowprefetch osvw ibs xop "
     "skinit wdt - lwp fma4 tce - nodeid_msr - tbm topoext"},
    {7, 0, &cpu::Leaf::ebx,
     "- tsc_adjust - bmi1 hle avx2 - smep bmi2 erms invpcid rtm - - - - avx512f avx512dq rdseed "
     "adx smap avx512ifma - clflushopt clwb - avx512pf avx512er avx512cd sha_ni avx512bw avx512vl"},
    {0xd, 1, &cpu::Leaf::eax, "xsaveopt xsavec xgetbv1 xsaves"},
    {6, 0, &cpu::Leaf::eax, "dtherm ida arat"},
    {7, 0, &cpu::Leaf::ecx,
     "- avx512vbmi umip - - waitpkg avx512_vbmi2 - gfni vaes vpclmulqdq avx512_vnni avx512_bitalg "
     "- avx512_vpopcntdq - - - - - - - rdpid - - cldemote - movdiri movdir64b"},
    {7, 0, &cpu::Leaf::edx,
     "- - - - fsrm - - - avx512_vp2intersect - - - - - serialize - - - - - - - - avx512_fp16"},
    {kExtended + 7, 0, &cpu::Leaf::edx, "- - - - - - - - constant_tsc"},
};

void print_features(TextSink& text) {
  for (auto [leaf, subleaf, word, names] : kFeatureWords) {
    for (u32 bits = cpu::identify(leaf, subleaf).*word; !names.empty(); bits >>= 1) {
      std::string_view name = take_word(names);
      if (!(bits & 1) || name == "-") continue;
      text.append(" ");
      text.append(name);
    }
  }
}

// Of the last level on Intel's processors, and of the second on others, as Linux has it.
u64 cache_kibibytes() {
  bool is_intel = std::string_view(cpu::vendor().data()) == "GenuineIntel";
  u64 size = 0;
  for (unsigned index = 0; std::optional<cpu::Cache> cache = cpu::cache_at(index); index++) {
    if (is_intel || cache->level == 2) size = cache->bytes() / 1024;
  }
  return size;
}

void print_model(TextSink& text) {
  u32 version = cpu::identify(1).eax;
  u64 kilohertz = timestamp_hertz() / 1000;
  text.print("vendor_id\t: %s\ncpu family\t: %u\nmodel\t\t: %u\nmodel name\t: %s\n",
             cpu::vendor().data(), cpu::family(), (version >> 4 & 0xf) | (version >> 12 & 0xf0),
             cpu::model_name().data());
  text.print("stepping\t: %u\ncpu MHz\t\t: %lu.%03lu\ncache size\t: %lu KB\n", version & 0xf,
             kilohertz / 1000, kilohertz % 1000, cache_kibibytes());
}

void print_abilities(TextSink& text) {
  text.print("fpu\t\t: yes\nfpu_exception\t: yes\ncpuid level\t: %u\nwp\t\t: yes\nflags\t\t:",
             cpu::identify(0).eax);
  print_features(text);
  u64 hundredths = timestamp_hertz() / 5000;  // two for each megahertz
  text.print("\nbogomips\t: %lu.%02lu\nclflush size\t: %u\ncache_alignment\t: %zu\n",
             hundredths / 100, hundredths % 100, (cpu::identify(1).ebx >> 8 & 0xff) * 8,
             kCacheLine);
  u32 widths = cpu::identify(kExtended + 8).eax;
  text.print("address sizes\t: %u bits physical, %u bits virtual\npower management:\n",
             widths & 0xff, widths >> 8 & 0xff);
}

}  // namespace

void print_processors(TextSink& text) {
  FixedText<256> model;
  FixedText<2048> abilities;
  print_model(model);
  print_abilities(abilities);
  for (unsigned core = 0; core < core_count(); core++) {
    text.print("processor\t: %u\n", core);
    text.append(model.view());
    print_place(text, core);
    text.append(abilities.view());
    text.append("\n");
  }
}

}  // namespace proc
