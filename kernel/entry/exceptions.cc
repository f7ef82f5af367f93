// The signals that a program's own instructions raise.
#include <asm/sigcontext.h>

#include "kernel/entry/handlers.hh"
#include "kernel/ptrace/tracing.hh"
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

void handle_user_exception(TrapFrame& frame) {
  Task& task = current_task();
  switch (frame.vector) {
    case kDivideVector: return force_signal(task, SIGFPE, FPE_INTDIV, frame.rip);
    case kX87Vector:
    case kSimdVector:
      return force_signal(task, SIGFPE, floating_point_code(task, frame.vector), frame.rip);
    case kDebugVector: return handle_debug_trap(task);
    case kBreakpointVector: return force_signal(task, SIGTRAP, SI_KERNEL, 0);
    case kInvalidOpcodeVector: return force_signal(task, SIGILL, ILL_ILLOPN, frame.rip);
    case kAlignmentVector: return force_signal(task, SIGBUS, BUS_ADRALN, 0);
    case kAbsentSegmentVector:
    case kStackSegmentVector: return force_signal(task, SIGBUS, SI_KERNEL, 0);
    default: return force_signal(task, SIGSEGV, SI_KERNEL, 0);
  }
}
