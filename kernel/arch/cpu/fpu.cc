#include "kernel/arch/cpu/fpu.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/features.hh"
#include "kernel/lib/string.hh"

namespace fpu {
namespace {

constexpr u64 kSupported = 0xe7;  // x87, SSE, AVX and AVX-512
constexpr u32 kXsaveLeaf = 0xd;
constexpr u64 kCr4Xsave = 1 << 18;
constexpr size_t kLegacySize = 512;

struct alignas(64) Area {
  u16 control = 0x37f;
  u8 x87_status[22]{};
  u32 mxcsr = 0x1f80;
  u32 mxcsr_mask = 0;
  u8 legacy_registers[384]{};
  u8 unused[96]{};
  u64 present = 0;  // the components that are not in their initial state
  u64 reserved[7]{};
  u8 avx_registers[256]{};
  u8 gap[256]{};  // on some processors with AVX-512
  u8 later_registers[kMaxSize - 1088]{};
};
constexpr Area kInitial;

u64 enabled;
size_t area_size = kLegacySize;
u32 valid_mxcsr_bits;

void measure() {
  if (enabled) area_size = cpu::identify(kXsaveLeaf).ebx;
  Area area;
  save(&area);
  valid_mxcsr_bits = area.mxcsr_mask ? area.mxcsr_mask : 0xffbf;
}

}  // namespace

size_t size() { return area_size; }
u64 features() { return enabled; }
const void* initial_state() { return &kInitial; }

void prepare(void* area) {
  Area& state = *static_cast<Area*>(area);
  // A signal frame shows the whole area, including what the processor never writes.
  zero_bytes(state.unused, sizeof state.unused);
  state.present = 0;
  zero_bytes(state.reserved, sizeof state.reserved);
  if (area_size > offsetof(Area, gap)) zero_bytes(state.gap, sizeof state.gap);
}

void save(void* area) {
  if (enabled) {
    asm volatile("xsave64 (%0)" : : "r"(area), "a"(enabled), "d"(0) : "memory");
  } else {
    asm volatile("fxsave64 (%0)" : : "r"(area) : "memory");
  }
}

void save_changes(void* area) {
  if (!cpu::in_use.xsaveopt) return save(area);
  asm volatile("xsaveopt64 (%0)" : : "r"(area), "a"(enabled), "d"(0) : "memory");
}

void mark_legacy_state_present(void* area) {
  constexpr u64 kX87AndSse = 3;
  static_cast<Area*>(area)->present |= kX87AndSse;
}

void restore(const void* area) {
  if (enabled) {
    asm volatile("xrstor64 (%0)" : : "r"(area), "a"(enabled), "d"(0) : "memory");
  } else {
    asm volatile("fxrstor64 (%0)" : : "r"(area) : "memory");
  }
}

void sanitize(void* area) {
  Area& state = *static_cast<Area*>(area);
  state.mxcsr &= valid_mxcsr_bits;
  if (!enabled) return;
  state.present &= enabled;
  zero_bytes(state.reserved, sizeof state.reserved);
}

void enable_on_this_core() {
  bool first = this_core() == 0;
  if (first && cpu::has(cpu::kXsave)) enabled = cpu::identify(kXsaveLeaf).eax & kSupported;
  if (enabled) {
    cpu::set_cr4_bits(kCr4Xsave);
    asm volatile("xsetbv" : : "c"(0), "a"(enabled), "d"(0));
  }
  if (first) measure();
}

}  // namespace fpu
