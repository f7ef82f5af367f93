// RLIMIT_RTTIME: how long a thread under a real-time policy may run without sleeping.
#include "kernel/sched/tick.hh"
#include "kernel/signal/signal.hh"

namespace {

// As on Linux, the soft limit rises by a second with each warning.
void enforce_limit(Thread& thread) {
  if (!thread.own_rank) return;
  Process& process = as_task(&thread)->process();
  rlimit64& limit = process.limits[RLIMIT_RTTIME];
  u64 microseconds = (thread.ticks_awake - u64{1}) * (kTick / kMicrosecond);
  if (thread.ticks_awake == 0 || microseconds < limit.rlim_cur) return;
  if (microseconds >= limit.rlim_max) return send_signal(process, SIGKILL);
  {
    auto writers_in_turn = process.threads.lock();
    if (microseconds < limit.rlim_cur) return;
    limit.rlim_cur = std::min<u64>(limit.rlim_cur + kSecond / kMicrosecond, limit.rlim_max);
  }
  send_signal(process, SIGXCPU);
}

const Hook on_tick(user_tick_hooks, enforce_limit);

}  // namespace
