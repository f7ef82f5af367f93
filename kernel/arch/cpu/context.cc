#include "kernel/arch/cpu/context.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/features.hh"
#include "kernel/arch/cpu/gdt.hh"
#include "kernel/arch/cpu/layout.hh"

extern "C" void switch_stacks(u64* save, u64 resume);

namespace {
// Whose user state the processor holds. Kernel threads leave it alone.
PER_CORE PerCore<const Context*> loaded;
PER_CORE PerCore<bool> gs_base_is_set;  // few programs have one
}  // namespace

// Makes the stack look as switch_stacks() leaves one.
void Context::start_at(u64* stack_pointer, void (*entry)()) {
  constexpr unsigned kSwitchedRegisters = 6;
  *--stack_pointer = reinterpret_cast<u64>(entry);
  saved_stack_pointer_ = reinterpret_cast<u64>(stack_pointer - kSwitchedRegisters);
}

void Context::start_on(u8* stack_top, void (*entry)()) {
  stack_top_ = stack_top;
  fpu::prepare(fpu_area());
  start_at(reinterpret_cast<u64*>(&user_frame()), entry);
}

void Context::start_in_kernel(u8* stack_top, void (*function)()) {
  u64* return_address = reinterpret_cast<u64*>(stack_top) - 1;
  *return_address = 0;  // which ends a backtrace
  start_at(return_address, function);
}

void Context::reset_user_frame(u64 entry, u64 stack_pointer) {
  constexpr u64 kInterruptsOn = 0x202;
  user_frame() = {.rip = entry,
                  .cs = USER_CODE_SELECTOR,
                  .rflags = kInterruptsOn,
                  .rsp = stack_pointer,
                  .ss = USER_DATA_SELECTOR};
}

Context::SegmentBases Context::current_bases() const {
  if (!cpu::in_use.fsgsbase) return bases;
  SegmentBases now;
  asm volatile("rdfsbase %0; swapgs; rdgsbase %1; swapgs" : "=r"(now.fs), "=r"(now.gs));
  return now;
}

void Context::set_current_bases(SegmentBases wanted) {
  bases = wanted;
  load_bases();
}

void Context::load_bases() const {
  if (cpu::in_use.fsgsbase) {
    asm volatile("wrfsbase %0; swapgs; wrgsbase %1; swapgs" : : "r"(bases.fs), "r"(bases.gs));
    return;
  }
  cpu::write_msr(cpu::kFsBaseMsr, bases.fs);
  if (bases.gs == 0 && !gs_base_is_set.get()) return;
  cpu::write_msr(cpu::kOtherGsBaseMsr, bases.gs);
  gs_base_is_set.set(bases.gs != 0);
}

void Context::save_user_state() {
  fpu::save_changes(fpu_area());
  bases = current_bases();
}

void Context::load_user_state() {
  fpu::restore(std::exchange(vectors_are_initial, false) ? fpu::initial_state() : fpu_area());
  load_bases();
  set_kernel_stack(fpu_area());
  loaded.set(this);
  last_core_ = this_core();
}

void Context::switch_to(Context& next, bool exiting) {
  if (stack_top_ && !exiting) save_user_state();
  if (next.stack_top_ && (loaded.get() != &next || next.last_core_ != this_core())) {
    next.load_user_state();
  }
  switch_stacks(&saved_stack_pointer_, next.saved_stack_pointer_);
}
