#include "kernel/signal/frame.hh"

// clang-format off
#include <asm/sigcontext.h>
#include <asm/ucontext.h>
// clang-format on

#include "kernel/signal/signal.hh"

namespace {

constexpr u64 kRedZone = 128;

struct SignalFrame {
  u64 return_address;
  ucontext context;
  siginfo_t info;  // written only for SA_SIGINFO
};

// The registers that have the same name in a TrapFrame and a sigcontext.
void copy_registers(auto& to, const auto& from) {
  to.rax = from.rax, to.rbx = from.rbx, to.rcx = from.rcx, to.rdx = from.rdx;
  to.rsi = from.rsi, to.rdi = from.rdi, to.rbp = from.rbp, to.rsp = from.rsp;
  to.r8 = from.r8, to.r9 = from.r9, to.r10 = from.r10, to.r11 = from.r11;
  to.r12 = from.r12, to.r13 = from.r13, to.r14 = from.r14, to.r15 = from.r15;
  to.rip = from.rip;
}

// With XSAVE, a description lies inside the area and a second magic number follows it.
size_t vector_state_size() { return fpu::size() + (fpu::features() ? FP_XSTATE_MAGIC2_SIZE : 0); }

Result<> store_vector_state(Task& task, u64 address) {
  auto* area = static_cast<_fpstate*>(task.context.fpu_area());
  fpu::save(area);
  area->sw_reserved = {};
  if (fpu::features()) {
    fpu::mark_legacy_state_present(area);  // or a handler's edits to it could be lost
    area->sw_reserved = {.magic1 = FP_XSTATE_MAGIC1,
                         .extended_size = static_cast<u32>(vector_state_size()),
                         .xfeatures = fpu::features(),
                         .xstate_size = static_cast<u32>(fpu::size())};
    TRY(UserOut<u32>(address + fpu::size()).store(FP_XSTATE_MAGIC2));
  }
  return UserOut<u8>(address).write(reinterpret_cast<u8*>(area), fpu::size());
}

Result<> load_vector_state(Task& task, u64 address) {
  if (!address) {
    fpu::restore(fpu::initial_state());
    return {};
  }
  auto* area = static_cast<u8*>(task.context.fpu_area());
  Result<> read = UserIn<u8>(address).read(area, fpu::size());
  fpu::sanitize(area);  // even after a partial read, for the next context switch
  fpu::restore(read ? area : fpu::initial_state());
  return read;
}

void describe_state(ucontext& context, const Task& task, const siginfo_t& info, SignalSet mask) {
  const TrapFrame& registers = task.frame();
  context = {.uc_flags = UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS, .uc_sigmask = mask};
  if (fpu::features()) context.uc_flags |= UC_FP_XSTATE;
  task.signals.alternate_stack.describe(context.uc_stack, registers.rsp);

  sigcontext& machine = context.uc_mcontext;
  copy_registers(machine, registers);
  machine.eflags = registers.rflags;
  machine.cs = USER_CODE_SELECTOR;
  machine.ss = USER_DATA_SELECTOR;
  machine.oldmask = mask;
  if (registers.vector < kFirstDeviceVector) {
    machine.trapno = registers.vector;
    machine.err = registers.code;
    if (registers.vector == kPageFaultVector) machine.cr2 = reinterpret_cast<u64>(info.si_addr);
  }
}

}  // namespace

void AlternateStack::describe(stack_t& description, u64 stack_pointer) const {
  zero_bytes(&description, sizeof description);
  description.ss_sp = reinterpret_cast<void*>(base);
  description.ss_size = size;
  if (size == 0) description.ss_flags = SS_DISABLE;
  if (in_use(stack_pointer)) description.ss_flags = SS_ONSTACK;
  if (disarms) description.ss_flags |= SS_AUTODISARM;
}

Result<> AlternateStack::change(const stack_t& wanted, u64 stack_pointer) {
  if (in_use(stack_pointer)) return Error(EPERM);
  unsigned mode = wanted.ss_flags & ~SS_FLAG_BITS;
  if (mode == SS_DISABLE) {
    *this = {};
    return {};
  }
  if (mode != 0 && mode != SS_ONSTACK) return Error(EINVAL);
  if (wanted.ss_size < MINSIGSTKSZ) return Error(ENOMEM);
  *this = {reinterpret_cast<u64>(wanted.ss_sp), wanted.ss_size,
           (wanted.ss_flags & SS_AUTODISARM) != 0};
  return {};
}

Result<> enter_handler(Task& task, const sigaction& action, const siginfo_t& info, SignalSet mask) {
  TrapFrame& registers = task.frame();
  AlternateStack& alternate = task.signals.alternate_stack;
  auto handler = reinterpret_cast<u64>(action.sa_handler);
  if (!(action.sa_flags & SA_RESTORER) || handler >= USER_LIMIT) return Error(EFAULT);

  bool nested = alternate.in_use(registers.rsp);
  bool switches = !nested && action.sa_flags & SA_ONSTACK && alternate.size != 0;
  u64 top = switches ? alternate.base + alternate.size : registers.rsp - kRedZone;
  u64 vector_state = round_down(top - vector_state_size(), 64);
  u64 address = round_down(vector_state - sizeof(SignalFrame), 16) - 8;  // as after a call
  if ((nested || switches) && !alternate.contains(address)) return Error(EFAULT);

  SignalFrame frame;
  frame.return_address = reinterpret_cast<u64>(action.sa_restorer);
  describe_state(frame.context, task, info, mask);
  frame.context.uc_mcontext.fpstate = reinterpret_cast<_fpstate*>(vector_state);
  u64 info_address = address + offsetof(SignalFrame, info);
  TRY(UserOut<u8>(address).write(reinterpret_cast<u8*>(&frame), offsetof(SignalFrame, info)));
  if (action.sa_flags & SA_SIGINFO) TRY(UserOut<siginfo_t>(info_address).write(&info, 1));
  TRY(store_vector_state(task, vector_state));
  TRY(task.deferred_writes.flush());

  fpu::restore(fpu::initial_state());
  if (alternate.disarms) alternate = {};
  registers.rip = handler;
  registers.rsp = address;
  registers.rdi = info.si_signo;
  registers.rsi = info_address;
  registers.rdx = address + offsetof(SignalFrame, context);
  registers.rax = 0;
  registers.rflags &= ~(X86_EFLAGS_DF | X86_EFLAGS_RF | X86_EFLAGS_TF);
  return {};
}

Result<> leave_handler(Task& task) {
  TrapFrame& registers = task.frame();
  ucontext context;
  TRY(UserIn<ucontext>(registers.rsp).load_into(context));  // `ret` took the return address
  const sigcontext& machine = context.uc_mcontext;
  if (machine.rip >= USER_LIMIT) return Error(EFAULT);  // or the return would fault in the kernel
  TRY(load_vector_state(task, reinterpret_cast<u64>(machine.fpstate)));

  copy_registers(registers, machine);
  registers.rflags = (registers.rflags & ~kFlagsOfProgram) | (machine.eflags & kFlagsOfProgram);
  registers.vector = kSpuriousVector;  // rax is no system call's result, whatever it looks like
  set_signal_mask(task, context.uc_sigmask);
  // As on Linux, a stack that cannot be set is left as it is.
  static_cast<void>(task.signals.alternate_stack.change(context.uc_stack, registers.rsp));
  return {};
}
