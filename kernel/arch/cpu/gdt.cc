#include "kernel/arch/cpu/gdt.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/cpu/trap.hh"

extern "C" {
[[gnu::used]] PER_CORE PerCore<u64> core_offset, user_stack_pointer, kernel_stack_pointer;
extern u8 *const smap_sites_start[], *const smap_sites_end[];
}

namespace {

struct [[gnu::packed]] TablePointer {
  u16 limit;
  const void* base;
};

struct Gate {
  u16 offset_low, selector;
  u8 stack, type;
  u16 offset_middle;
  u64 offset_high;
};
alignas(kCacheLine) std::array<Gate, 256> gates;
void (*syscall_entry)();

struct [[gnu::packed]] TaskState {
  u32 reserved;
  u64 kernel_stack;
  u64 unused[3];
  u64 special_stacks[7];
  u16 more_reserved[5];
  u16 port_map;
};

struct alignas(kCacheLine) CoreTables {
  TaskState task_state;
  std::array<u64, TASK_STATE_SELECTOR / 8 + 2> segments;
  // For the traps that can come when the ordinary stack is no good.
  alignas(16) std::array<u8, 8192> disaster_stack, nmi_stack;
};
PER_CORE PerCore<CoreTables> tables;
constexpr u8 kDisasterStack = 1, kNmiStack = 2;

Gate gate_for(u64 vector, u64 entry) {
  constexpr u8 kKernelOnly = 0x8e, kUserMayRaise = 0xee;
  Gate gate = {u16(entry), KERNEL_CODE_SELECTOR, 0, kKernelOnly, u16(entry >> 16), entry >> 32};
  if (vector == kBreakpointVector) gate.type = kUserMayRaise;
  if (vector == kNmiVector) gate.stack = kNmiStack;
  if (vector == kDoubleFaultVector || vector == kMachineCheckVector || vector == kDebugVector)
    gate.stack = kDisasterStack;
  return gate;
}

void load_segments(CoreTables& own) {
  own.task_state.special_stacks[kDisasterStack - 1] =
      reinterpret_cast<u64>(own.disaster_stack.end());
  own.task_state.special_stacks[kNmiStack - 1] = reinterpret_cast<u64>(own.nmi_stack.end());
  own.task_state.port_map = sizeof(TaskState);  // past the end, so no port is open to programs

  u64 base = reinterpret_cast<u64>(&own.task_state);
  own.segments[KERNEL_CODE_SELECTOR / 8] = 0x00af'9b00'0000'ffff;
  own.segments[KERNEL_DATA_SELECTOR / 8] = 0x00cf'9300'0000'ffff;
  own.segments[USER_DATA_SELECTOR / 8] = 0x00cf'f300'0000'ffff;
  own.segments[USER_CODE_SELECTOR / 8] = 0x00af'fb00'0000'ffff;
  own.segments[CORE_NUMBER_SELECTOR / 8] = 0x0040'f100'0000'0000 | this_core();
  own.segments[TASK_STATE_SELECTOR / 8] =
      (sizeof(TaskState) - 1) | (base & 0xff'ffff) << 16 | u64{0x89} << 40 | base >> 24 << 56;
  own.segments[TASK_STATE_SELECTOR / 8 + 1] = base >> 32;

  TablePointer segments = {sizeof own.segments - 1, own.segments.data()};
  TablePointer traps = {sizeof gates - 1, gates.data()};
  asm volatile("lgdt %0; lidt %1; ltr %w2"
               :
               : "m"(segments), "m"(traps), "r"(TASK_STATE_SELECTOR)
               : "memory");
}

void enable_syscall() {
  constexpr u32 kSelectorsMsr = 0xc0000081, kEntryMsr = 0xc0000082, kFlagMaskMsr = 0xc0000084;
  constexpr u64 kClearedFlags = 0x47700;  // trap, interrupt, direction, I/O, nested, alignment
  cpu::write_msr(kSelectorsMsr,
                 u64{USER_CODE_SELECTOR - 16} << 48 | u64{KERNEL_CODE_SELECTOR} << 32);
  cpu::write_msr(kEntryMsr, reinterpret_cast<u64>(syscall_entry));
  cpu::write_msr(kFlagMaskMsr, kClearedFlags);
}

}  // namespace

void prepare_traps(std::span<const u64, 256> trap_entries, void (*syscall)()) {
  syscall_entry = syscall;
  for (u64 vector = 0; vector < gates.size(); vector++)
    gates[vector] = gate_for(vector, trap_entries[vector]);
  if (cpu::has(cpu::kSmap)) return;
  constexpr std::array<u8, 3> kNoOperation = {0x0f, 0x1f, 0x00};
  for (u8* site : std::span(smap_sites_start, smap_sites_end))
    std::ranges::copy(kNoOperation, site);
}

void enable_traps_on_this_core(unsigned core) {
  cpu::write_msr(cpu::kGsBaseMsr, core_offsets[core]);
  core_offset.set(core_offsets[core]);
  core_number.set(core);
  load_segments(*tables);
  enable_syscall();

  constexpr u64 kCr4Smep = 1 << 20, kCr4Smap = 1 << 21;
  if (cpu::has(cpu::kSmep)) cpu::set_cr4_bits(kCr4Smep);
  if (cpu::has(cpu::kSmap)) cpu::set_cr4_bits(kCr4Smap);
}

void set_kernel_stack(void* frame_end) {
  tables->task_state.kernel_stack = reinterpret_cast<u64>(frame_end);
  kernel_stack_pointer.set(reinterpret_cast<u64>(frame_end) - sizeof(TrapFrame::ss));
}
