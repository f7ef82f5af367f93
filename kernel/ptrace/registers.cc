#include "kernel/ptrace/registers.hh"

#include <asm/ptrace.h>
#include <asm/sigcontext.h>

#include "kernel/signal/frame.hh"

namespace {

using Frame = TrapFrame;
// In the order of a pt_regs.
constexpr std::array kInFrame = {
    &Frame::r15, &Frame::r14,  &Frame::r13, &Frame::r12, &Frame::rbp,    &Frame::rbx, &Frame::r11,
    &Frame::r10, &Frame::r9,   &Frame::r8,  &Frame::rax, &Frame::rcx,    &Frame::rdx, &Frame::rsi,
    &Frame::rdi, &Frame::code, &Frame::rip, &Frame::cs,  &Frame::rflags, &Frame::rsp, &Frame::ss};
static_assert(kInFrame.size() * sizeof(u64) == sizeof(pt_regs));

constexpr size_t kCallNumber = offsetof(pt_regs, orig_rax) / sizeof(u64),
                 kCode = offsetof(pt_regs, cs) / sizeof(u64),
                 kFlags = offsetof(pt_regs, eflags) / sizeof(u64),
                 kStack = offsetof(pt_regs, ss) / sizeof(u64);

// A debugger sets -1 to keep a call from running or restarting. It puts the number back when it has
// finished calling the program's functions.
void set_call_number(TrapFrame& frame, u64 value) {
  if (static_cast<int>(value) != -1) {
    frame.vector = kSyscallVector, frame.code = static_cast<u32>(value);
  } else if (frame.vector == kSyscallVector) {
    frame.vector = kSpuriousVector;
  }
}

}  // namespace

void ParkedRegisters::park(Task& task) {
  bases_ = task.context.current_bases();
  fpu::save(vectors_.data());
}

void ParkedRegisters::restore(Task& task) {
  if (!std::exchange(is_changed_, false)) return;
  task.context.set_current_bases(bases_);
  fpu::restore(vectors_.data());
}

void ParkedRegisters::copy_from(const Context& context) {
  bases_ = context.bases;
  copy_bytes(vectors_.data(), context.fpu_area(), fpu::size());
}

u64 ParkedRegisters::get(const Task& task, size_t index) const {
  const TrapFrame& frame = task.frame();
  if (index == kCallNumber) return call_number_of(frame);
  if (index < kInFrame.size()) return frame.*kInFrame[index];
  return index == kFsBaseIndex ? bases_.fs : index == kGsBaseIndex ? bases_.gs : 0;
}

// They are not gathered on the stack, where the checkers take some values for unset variables.
const GeneralRegisters& ParkedRegisters::get_all(const Task& task) {
#pragma GCC unroll 27
  for (size_t index = 0; index < gathered_.size(); index++) gathered_[index] = get(task, index);
  return gathered_;
}

Result<> ParkedRegisters::set(Task& task, size_t index, u64 value) {
  TrapFrame& frame = task.frame();
  if (index == kCallNumber) {
    set_call_number(frame, value);
  } else if (index == kFlags) {
    frame.rflags = (frame.rflags & ~kFlagsOfProgram) | (value & kFlagsOfProgram);
  } else if (index == kFsBaseIndex || index == kGsBaseIndex) {
    if (value == get(task, index)) return {};
    if (value >= USER_LIMIT) return Error(EIO);
    (index == kFsBaseIndex ? bases_.fs : bases_.gs) = value;
    is_changed_ = true;
  } else if (index == kCode || index == kStack || index > kGsBaseIndex) {
    // There are no other segments to select.
    if (static_cast<u16>(value) != static_cast<u16>(get(task, index))) return Error(EIO);
  } else {
    frame.*kInFrame[index] = value;
  }
  return {};
}

// Debuggers learn the layout from the first word that the processor leaves to software.
std::span<const u8> ParkedRegisters::vectors() {
  u64 features = fpu::features();
  copy_bytes(&vectors_[offsetof(_fpstate, sw_reserved)], &features, sizeof features);
  return {vectors_.data(), fpu::size()};
}

Result<> ParkedRegisters::set_vectors(UserIn<u8> from, size_t size) {
  VectorArea given = vectors_;
  TRY(from.read(given.data(), size));
  if (size == kLegacyVectorBytes && fpu::features()) fpu::mark_legacy_state_present(given.data());
  VectorArea safe = given;
  fpu::sanitize(safe.data());
  if (!std::ranges::equal(safe, given)) return Error(EINVAL);
  vectors_ = safe;
  is_changed_ = true;
  return {};
}
