// What the scheduler has counted, and its settings.
#include "fs/procfs/files.hh"
#include "kernel/sched/real_time.hh"
#include "kernel/sched/throttle.hh"

namespace proc {
namespace {

// The task's, or else those of a zombie's whole life.
ResourceUsage turns_of(const Subject& subject) {
  return subject.task ? subject.task->sampled_usage() : subject.process->own_usage();
}

void print_count(TextSink& text, const char* label, u64 count) {
  text.print("%-45s:%21lu\n", label, count);
}

void print_milliseconds(TextSink& text, const char* label, Nanoseconds time) {
  text.print("%-45s:%14ld.%06ld\n", label, time / kMillisecond, time % kMillisecond);
}

// The two change together, so that the runtime never exceeds the period.
Result<> set_throttle(std::optional<i64> period, std::optional<i64> runtime) {
  static constinit SpinLock lock;
  Holding holding(lock);
  period = period.value_or(throttle::settings.period);
  runtime = runtime.value_or(throttle::settings.runtime);
  if (*period < 1 || *period > INT32_MAX || *runtime < -1 || *runtime > *period)
    return Error(EINVAL);
  throttle::settings.period = static_cast<int>(*period);
  throttle::settings.runtime = static_cast<int>(*runtime);
  return {};
}

}  // namespace

// Yields and wake-ups are not counted, as on Linux while its statistics are off.
void print_core_turns(TextSink& text) {
  text.print("version 16\ntimestamp %ld\n", monotonic_now() / kTick);
  for (unsigned core = 0; core < core_count(); core++) {
    CoreTimes times = core_times(core);
    text.print("cpu%u 0 0 %lu %lu 0 0 %ld %ld %lu\n", core, times.context_switches,
               times.idle_turns, times.user + times.system, times.waiting,
               times.context_switches - std::min(times.idle_turns, times.context_switches));
  }
}

void print_turns(TextSink& text, const Subject& subject) {
  const Task* task = subject.task;
  ResourceUsage usage = turns_of(subject);
  bool is_running = task && task->on_core.load(relaxed);
  text.print("%ld %ld %lu\n", usage.run_time, task ? task->time_waiting : 0,
             usage.sleeps + usage.preemptions + is_running);
}

// Linux's priorities go down from 139 for the nicest thread to zero for the highest rank.
Result<> print_scheduling_details(TextSink& text, const Subject& subject) {
  constexpr int kUsualPriority = 120, kWeightScale = 1024;
  const Task* task = subject.remains();
  if (!task) return Error(ESRCH);
  ResourceUsage usage = turns_of(subject);
  text.print("%s (%d, #threads: %u)\n", subject.name(), subject.number(), subject.threads());
  text.append("-------------------------------------------------------------------\n");
  print_milliseconds(text, "se.sum_exec_runtime", usage.run_time);
  print_count(text, "se.nr_migrations", task->migrations);
  print_milliseconds(text, "wait_sum", task->time_waiting);
  print_count(text, "nr_switches", usage.sleeps + usage.preemptions);
  print_count(text, "nr_voluntary_switches", usage.sleeps);
  print_count(text, "nr_involuntary_switches", usage.preemptions);
  print_count(text, "se.load.weight", u64{task->weight} * kWeightScale);
  print_count(text, "policy", task->policy);
  print_count(text, "prio", task->rank ? kHighestRank - task->rank : kUsualPriority + task->nice);
  return {};
}

void print_throttle_period(TextSink& text) { text.print("%d\n", throttle::settings.period.load()); }

void print_throttle_runtime(TextSink& text) {
  text.print("%d\n", throttle::settings.runtime.load());
}

Result<> store_throttle_period(std::string_view text, const Subject&) {
  return set_throttle(TRY(parse_setting(text)), std::nullopt);
}

Result<> store_throttle_runtime(std::string_view text, const Subject&) {
  return set_throttle(std::nullopt, TRY(parse_setting(text)));
}

}  // namespace proc
