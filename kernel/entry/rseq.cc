#include "kernel/task/rseq.hh"

#include <linux/rseq.h>

#include "kernel/signal/signal.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"

Result<> RestartableSequences::enroll(u64 area, u32 size, u32 signature) {
  if (area_) {
    TRY(check_same(area, size, signature));
    return Error(EBUSY);
  }
  if (size < sizeof(rseq) || area % alignof(rseq)) return Error(EINVAL);
  if (!area || !is_user_range(area, size)) return Error(EFAULT);
  // The memory may have been used before, and its old contents must not be taken for a sequence.
  TRY(UserOut<u64>(area + offsetof(rseq, rseq_cs)).store(0));
  area_ = area, size_ = size, signature_ = signature;
  Result<> shown = show_core(this_core());
  if (!shown) area_ = 0;
  return shown;
}

Result<> RestartableSequences::withdraw(u64 area, u32 size, u32 signature) {
  TRY(check_same(area, size, signature));
  TRY(UserOut<std::array<int, 2>>(area_).store({0, RSEQ_CPU_ID_UNINITIALIZED}));
  area_ = 0;
  return {};
}

Result<> RestartableSequences::check_same(u64 area, u32 size, u32 signature) const {
  if (!area_ || area != area_ || size != size_) return Error(EINVAL);
  return signature == signature_ ? Result<>() : Error(EPERM);
}

Result<> RestartableSequences::show_core(u32 core) {
  static_assert(offsetof(rseq, cpu_id_start) == 0 && offsetof(rseq, cpu_id) == sizeof core);
  TRY(UserOut<std::array<u32, 2>>(area_).store({core, core}));
  shown_core_ = core;
  return {};
}

Result<> RestartableSequences::abort_sequence(TrapFrame& frame) const {
  UserInOut<u64> current(area_ + offsetof(rseq, rseq_cs));
  UserIn<rseq_cs> descriptor(TRY(current.load()));
  if (!descriptor) return {};
  rseq_cs sequence;
  TRY(descriptor.read(&sequence, 1));
  auto is_inside = [&](u64 at) { return at - sequence.start_ip < sequence.post_commit_offset; };
  if (sequence.version || sequence.flags || is_inside(sequence.abort_ip) ||
      !is_user_range(sequence.start_ip, sequence.post_commit_offset) ||
      TRY(UserIn<u32>(sequence.abort_ip - sizeof signature_).load()) != signature_) {
    return Error(EINVAL);
  }
  if (is_inside(frame.rip)) frame.rip = sequence.abort_ip;
  return current.store(0);
}

void RestartableSequences::restart_or_kill(Task& task) {
  auto restart = [&]() -> Result<> {
    TRY(abort_sequence(task.frame()));
    return shown_core_ == this_core() ? Result<>() : show_core(this_core());
  };
  if (write_through(task, restart)) return;
  area_ = 0;
  force_signal(task, SIGSEGV, SI_KERNEL, 0);
}

SYSCALL(rseq, u64 area, u32 size, int flags, u32 signature) {
  if (flags == 0) return zero_or_error(task.sequences.enroll(area, size, signature));
  if (flags != RSEQ_FLAG_UNREGISTER) return Error(EINVAL);
  return zero_or_error(task.sequences.withdraw(area, size, signature));
}
