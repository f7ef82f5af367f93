// What the processor needs in order to resume a thread.
//
// From the top down, a kernel stack holds the task's vector registers, its user registers, and
// the kernel's own frames.
#pragma once

#include "kernel/arch/cpu/fpu.hh"
#include "kernel/arch/cpu/trap.hh"

class Context {
 public:
  // Prepares a task that starts at `entry`, with its stack pointer at user_frame().
  void start_on(u8* stack_top, void (*entry)());
  // Prepares a thread that has no user state, and calls `function`, which must not return.
  void start_in_kernel(u8* stack_top, void (*function)());
  // Null unless it has user state.
  u8* stack_top() const { return stack_top_; }

  TrapFrame& user_frame() const { return *(static_cast<TrapFrame*>(fpu_area()) - 1); }
  // It is stale while the task runs, so the task may use it as scratch space. It then ends with
  // an fpu::restore(), unless the area holds what the registers do.
  void* fpu_area() const { return stack_top_ - fpu::kMaxSize; }

  // Gives the program a fresh start: every register cleared but these two.
  void reset_user_frame(u64 entry, u64 stack_pointer);

  // Saves the running thread here, and resumes `next`. Returns when something resumes this one.
  void switch_to(Context& next, bool exiting);

  struct SegmentBases {
    u64 fs = 0, gs = 0;
  };
  // These two are for the running task, which may have changed its bases without a system call.
  SegmentBases current_bases() const;
  void set_current_bases(SegmentBases wanted);
  SegmentBases bases;
  // For a new task: ignore fpu_area(), and start as a new program does.
  bool vectors_are_initial = false;

 private:
  void start_at(u64* stack_pointer, void (*entry)());
  void load_bases() const;
  void save_user_state();
  void load_user_state();

  u64 saved_stack_pointer_ = 0;
  u8* stack_top_ = nullptr;
  unsigned last_core_ = kMaxCores;
};
