// The signals that a program's own instructions raise.
#include <asm/sigcontext.h>

#include "kernel/dev/console/console.hh"
#include "kernel/signal/routing.hh"

namespace {

constexpr u64 kAbsentSegmentVector = 11, kStackSegmentVector = 12;

// The x87 unit and SSE number their exceptions alike.
int floating_point_code(Task& task, u64 vector) {
  auto* state = static_cast<_fpstate*>(task.context.fpu_area());
  fpu::save(state);
  constexpr unsigned kSimdMaskShift = 7;
  unsigned raised = vector == kX87Vector ? state->swd & ~state->cwd
                                         : state->mxcsr & ~(state->mxcsr >> kSimdMaskShift);
  constexpr std::array kCodes = {FPE_FLTINV, FPE_FLTUND, FPE_FLTDIV,
                                 FPE_FLTOVF, FPE_FLTUND, FPE_FLTRES};
  size_t first = std::countr_zero(raised);
  return first < kCodes.size() ? kCodes[first] : FPE_FLTUNK;
}

}  // namespace

[[gnu::noinline]] void force_signal(Task& task, int signal, int code, u64 address) {
  request_attention();
  SignalSet handled = task.process().signals.actions.caught() & ~task.signals.blocked.load(relaxed);
  if (!(handled & signal_set(signal))) {
    log_info("%s[%d]: signal %d at address %lx, rip %lx, rsp %lx", task.name.data(), task.tid,
             signal, address, task.frame().rip, task.frame().rsp);
    task.signals.fatal_fault = signal;
    return;
  }
  siginfo_t info = blank_signal(signal, code);
  info.si_addr = reinterpret_cast<void*>(address);
  static_cast<void>(task.signals.queue.add(info, *task.credentials().account, RLIM64_INFINITY));
}

void handle_user_exception(TrapFrame& frame) {
  Task& task = current_task();
  switch (frame.vector) {
    case kDivideVector: return force_signal(task, SIGFPE, FPE_INTDIV, frame.rip);
    case kX87Vector:
    case kSimdVector:
      return force_signal(task, SIGFPE, floating_point_code(task, frame.vector), frame.rip);
    case kDebugVector: return force_signal(task, SIGTRAP, TRAP_TRACE, frame.rip);
    case kBreakpointVector: return force_signal(task, SIGTRAP, SI_KERNEL, 0);
    case kInvalidOpcodeVector: return force_signal(task, SIGILL, ILL_ILLOPN, frame.rip);
    case kAlignmentVector: return force_signal(task, SIGBUS, BUS_ADRALN, 0);
    case kAbsentSegmentVector:
    case kStackSegmentVector: return force_signal(task, SIGBUS, SI_KERNEL, 0);
    default: return force_signal(task, SIGSEGV, SI_KERNEL, 0);
  }
}
