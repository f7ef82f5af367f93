// The slow way back to user mode, which a task takes when something has asked for its attention.
#include "kernel/entry/handlers.hh"
#include "kernel/mem/refusal.hh"
#include "kernel/process/exit.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/retry.hh"

extern "C" [[gnu::used]] void before_user_return(TrapFrame& frame) {
  Task& task = current_task();
  if (bool was_refused = take_refusal(); was_refused || has_unfinished_call(task))
    finish_syscall(task, was_refused);
  do {
    attention_needed.set(false);
    if (task.alerted.load(relaxed)) task.alerted.store(false);
    attend_to_tick();
    if (!task.affinity.contains(this_core())) yield();
    // A fatal signal ended its wait in vfork, and the child has its memory.
    if (!task.address_space)
      task.signals.has(Demand::kFatal) ? exit_thread(task, SIGKILL) : exit_process(task, SIGKILL);
    task.space().await_fork();
    task.sequences.resume(task);
    deliver_signals(task);
    // The return itself would fault, in the kernel, on an address that is not canonical.
    if (frame.rip >= USER_LIMIT + kPageSize) force_signal(task, SIGSEGV, SI_KERNEL, 0);
  } while (attention_needed.get());
}

extern "C" [[gnu::used]] void begin_task() {
  finish_switch();
  Task& task = current_task();
  if (UserOut<int> place(task.set_child_tid); place)
    static_cast<void>(write_through(task, [&] { return place.store(task.local_tid); }));
}
