#include "kernel/process/namespace_exit.hh"

#include "kernel/signal/signal.hh"
#include "kernel/task/pid_namespace.hh"

[[gnu::noinline]] int empty_namespace(Task& last, int status) {
  Process& init = last.process();
  PidNamespace& own = *init.pid_namespace;
  own.is_closed.store(true);
  if (last.eldest_child.load() || own.has_visitors.load()) {
    auto is_doomed = [&](Process& process) {
      return &process != &init && !process.is_zombie() && sees(init, process);
    };
    broadcast_signal(std::nullopt, SIGKILL, [&](Process& process) {
      return is_doomed(process) && (send_signal(process, SIGKILL), true);
    });
    for_each_process_slowly([&](Process& process) {
      auto held = Ref<Process>::upgrade(is_doomed(process) ? &process : nullptr);
      auto has_ended = [&] { return held->is_zombie(); };
      if (held) static_cast<void>(held->changed.wait(has_ended, kForever, Interrupt::kNever));
    });
  }
  return own.reboot_status.load() ?: status;
}
