#include "kernel/arch/context.hh"

#include "kernel/arch/cpu.hh"
#include "kernel/arch/descriptors.hh"
#include "kernel/arch/layout.hh"

extern "C" void switch_stacks(u64* save, u64 resume);
extern "C" void first_return();

void Context::start_on(u8* stack_top) {
  constexpr unsigned kSwitchedRegisters = 6;
  stack_top_ = stack_top;
  fpu::prepare(fpu_area());
  u64* return_address = reinterpret_cast<u64*>(&user_frame()) - 1;
  *return_address = reinterpret_cast<u64>(first_return);
  saved_stack_pointer_ = reinterpret_cast<u64>(return_address - kSwitchedRegisters);
}

void Context::reset_user_frame(u64 entry, u64 stack_pointer) {
  constexpr u64 kInterruptsOn = 0x202;
  user_frame() = {.rip = entry,
                  .cs = USER_CODE_SELECTOR,
                  .rflags = kInterruptsOn,
                  .rsp = stack_pointer,
                  .ss = USER_DATA_SELECTOR};
  fs_base = gs_base = 0;
}

void Context::load_segment_bases() const {
  cpu::write_msr(cpu::kFsBaseMsr, fs_base);
  cpu::write_msr(cpu::kOtherGsBaseMsr, gs_base);
}

void Context::switch_to(Context& next, bool for_good) {
  if (stack_top_ && !for_good) fpu::save(fpu_area());
  if (next.stack_top_) {
    fpu::restore(next.vectors_are_initial ? fpu::initial_state() : next.fpu_area());
    next.vectors_are_initial = false;
    next.load_segment_bases();
    set_kernel_stack(next.fpu_area());
  }
  switch_stacks(&saved_stack_pointer_, next.saved_stack_pointer_);
}
