// A thread's registers, in the layouts that debuggers and core files use.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "kernel/task/task.hh"

// Linux's user_regs_struct, which it does not export: a pt_regs, two bases and four selectors.
using GeneralRegisters = std::array<u64, 27>;
inline constexpr size_t kFsBaseIndex = 21, kGsBaseIndex = 22;

// The system call that the thread is in, or -1.
inline i64 call_number_of(const TrapFrame& frame) {
  return frame.vector == kSyscallVector ? static_cast<int>(frame.code) : -1;
}

inline constexpr size_t kLegacyVectorBytes = 512;  // what FXSAVE writes

// The registers that stay in the processor while a thread is in the kernel. The thread parks them
// here for another to read and change, along with those in its frame.
class ParkedRegisters {
 public:
  // For the thread itself.
  void park(Task& task);
  void restore(Task& task);
  // For a thread that has left them in its context.
  void copy_from(const Context& context);

  u64 get(const Task& task, size_t index) const;
  const GeneralRegisters& get_all(const Task& task);
  // EIO for a value that the thread could not run with.
  Result<> set(Task& task, size_t index, u64 value);

  // As XSAVE writes them, or only FXSAVE on a processor without that.
  std::span<const u8> vectors();
  // Takes all of those bytes, or only FXSAVE's part. EINVAL if a reserved bit is set.
  Result<> set_vectors(UserIn<u8> from, size_t size);

 private:
  struct alignas(kCacheLine) VectorArea : std::array<u8, fpu::kMaxSize> {};

  Context::SegmentBases bases_;
  bool is_changed_ = false;
  GeneralRegisters gathered_{};
  VectorArea vectors_{};
};
