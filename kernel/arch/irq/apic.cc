#include "kernel/arch/irq/apic.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/irq/vtd.hh"
#include "kernel/arch/mmu/direct_map.hh"
#include "kernel/arch/mmu/paging.hh"

namespace apic {
namespace {

enum Register : u8 {
  kId = 0x02,
  kTaskPriority = 0x08,
  kEndOfInterrupt = 0x0b,
  kSpurious = 0x0f,
  kRequests = 0x20,  // eight of them
  kCommand = 0x30,
  kDestination = 0x31,
  kTimerEntry = 0x32,
  kLegacyEntry = 0x35,
  kNmiEntry = 0x36,
  kErrorEntry = 0x37,
  kTimerStart = 0x38,
  kTimerCount = 0x39,
  kTimerDivider = 0x3e,
};

constexpr u32 kBaseMsr = 0x1b, kFirstX2ApicMsr = 0x800;
constexpr u64 kX2ApicMode = 1 << 10, kGloballyEnabled = 1 << 11;
constexpr u32 kNmi = 4 << 8, kInit = 5 << 8, kStartup = 6 << 8, kBusy = 1 << 12, kAssert = 1 << 14,
              kMasked = 1 << 16;
constexpr u32 kBroadcast = 0xff;

// Null in x2APIC mode. A register takes up sixteen bytes.
volatile u32 (*registers)[4];

u32 read(Register number) {
  return registers ? registers[number][0] : cpu::read_msr(kFirstX2ApicMsr + number);
}

void write(Register number, u32 value) {
  if (registers) {
    registers[number][0] = value;
  } else {
    cpu::write_msr(kFirstX2ApicMsr + number, value);
  }
}

void await_delivery() {
  while (read(kCommand) & kBusy) __builtin_ia32_pause();
}

void command(u32 apic_id, u32 what) {
  count_event(Event::kInterruptSent);
  if (!registers) {
    asm volatile("mfence; lfence" : : : "memory");  // this MSR does not wait for earlier stores
    return cpu::write_msr(kFirstX2ApicMsr + kCommand, u64{apic_id} << 32 | what);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  await_delivery();
  write(kDestination, apic_id << 24);
  write(kCommand, what);
}

auto* map_registers(u64 base) {
  if (!direct_map::add(base & paging::kAddressMask, kPageSize, direct_map::Kind::kRegisters))
    panic("the local APIC is out of reach");
  return at_physical<volatile u32[4]>(base & paging::kAddressMask);
}

}  // namespace

u32 boot_core_id() {
  u64 base = cpu::read_msr(kBaseMsr);
  if (!(base & kGloballyEnabled)) return cpu::initial_apic_id();
  if (base & kX2ApicMode) return cpu::read_msr(kFirstX2ApicMsr + kId);
  return map_registers(base)[kId][0] >> 24;
}

void choose_mode() {
  auto is_wide = [](const Processor& processor) { return processor.apic_id >= kBroadcast; };
  u64 base = cpu::read_msr(kBaseMsr);
  bool allowed = cpu::has(cpu::kX2Apic) && !boot_info().option("nox2apic");
  bool needed =
      base & kX2ApicMode || (allowed && std::ranges::any_of(listed_processors(), is_wide));
  bool worthwhile = needed || (allowed && !vtd::firmware_prefers_xapic());

  vtd::reset();
  // A real chipset that is handed over in x2APIC mode delivers no device's interrupt without it.
  bool may_remap = base & kX2ApicMode || !boot_info().option("nointremap");
  bool remapped = worthwhile && may_remap && vtd::enable();
  // QEMU's emulation has no exits to save, and with a counted clock cannot read an x2APIC's timer.
  bool saves_exits =
      allowed && cpu::has(cpu::kHypervisor) && !cpu::hypervisor_leaves("TCGTCGTCGTCG");
  if (!needed && !remapped && !saves_exits) registers = map_registers(base);
}

bool is_x2apic() { return !registers; }
bool can_reach(u32 apic_id) { return is_x2apic() || apic_id < kBroadcast; }

void enable_on_this_core() {
  constexpr u32 kEnabled = 1 << 8, kDivideByOne = 0xb;
  u64 base = cpu::read_msr(kBaseMsr) | kGloballyEnabled;
  cpu::write_msr(kBaseMsr, base);
  if (!registers) cpu::write_msr(kBaseMsr, base | kX2ApicMode);

  write(kSpurious, kEnabled | kSpuriousVector);
  write(kTaskPriority, 0);
  write(kLegacyEntry, kMasked);
  write(kNmiEntry, kNmi);
  write(kErrorEntry, kMasked);
  write(kTimerDivider, kDivideByOne);
  write(kTimerEntry, kTimerVector);
}

bool is_pending(u8 vector) {
  return read(static_cast<Register>(kRequests + vector / 32)) >> vector % 32 & 1;
}

void acknowledge() { write(kEndOfInterrupt, 0); }
void send(unsigned core, u8 vector) { command(processor_of(core).apic_id, kAssert | vector); }

// The interrupted code may be between the two writes of a command.
void send_nmi(unsigned core) {
  u32 destination = registers ? read(kDestination) : 0;
  command(processor_of(core).apic_id, kAssert | kNmi);
  if (!registers) return;
  await_delivery();
  write(kDestination, destination);
}

void send_init(u32 apic_id) { command(apic_id, kAssert | kInit); }
void send_startup(u32 apic_id, u64 address) {
  command(apic_id, kAssert | kStartup | address >> kPageShift);
}

void set_timer(u32 count) { write(kTimerStart, count); }
u32 timer_count() { return read(kTimerCount); }

void use_deadlines() {
  constexpr u32 kDeadlineMode = 2 << 17;
  write(kTimerEntry, kDeadlineMode | kTimerVector);
  asm volatile("mfence; lfence" : : : "memory");  // or the first deadline could overtake that
}

void set_deadline(u64 timestamp) {
  constexpr u32 kDeadlineMsr = 0x6e0;
  cpu::write_msr(kDeadlineMsr, timestamp);
}

}  // namespace apic
