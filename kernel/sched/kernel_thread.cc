#include "kernel/sched/kernel_thread.hh"

#include "kernel/mem/stack.hh"
#include "kernel/sched/scheduler.hh"

Result<> KernelThread::prepare(std::string_view title, std::optional<unsigned> only_core) {
  stack_top_ = TRY(or_no_memory(allocate_stack()));
  context.start_in_kernel(stack_top_, begin);
  title.copy(name.data(), name.size() - 1);
  only_core ? affinity.add(*only_core) : void(affinity = CoreSet::all());
  movable = !only_core && core_count() > 1;
  core = only_core.value_or(this_core());
  state = State::kAsleep;
  return {};
}

void KernelThread::begin() {
  finish_switch();
  static_cast<KernelThread&>(current_thread()).run();
  switch_after_exit();
}

void KernelThread::finish_exit() {
  free_stack(stack_top_);
  retire();
}
