#include "kernel/signal/process_timers.hh"

#include "kernel/sched/tick.hh"
#include "kernel/signal/routing.hh"

namespace {

bool has_any(const ProcessorTimers& timers) {
  return !std::ranges::all_of(timers, &TimerHeap::empty);
}

// Adding up a process's threads takes long if there are thousands, so their ticks then do it less
// often, and spend about a hundredth of one core on it.
bool is_time_to_sum(Process& process) {
  constexpr Nanoseconds kPauseForEach = 4 * kMicrosecond;
  Nanoseconds now = monotonic_now();
  auto threads = process.threads.lock();
  if (now < threads->next_sum) return false;
  threads->next_sum = now + threads->count * kPauseForEach;
  return true;
}

// SIGXCPU comes each second after the soft limit, which rises with it, and SIGKILL at the hard one.
void enforce_processor_limit(Process& process, const ResourceUsage& usage) {
  u64 seconds = (usage.user_time + usage.system_time) / kSecond;
  rlimit64& limit = process.limits[RLIMIT_CPU];
  if (seconds >= limit.rlim_max) return send_signal(process, SIGKILL);
  {
    auto writers_in_turn = process.threads.lock();
    if (seconds < limit.rlim_cur) return;
    limit.rlim_cur = seconds + 1;
  }
  send_signal(process, SIGXCPU);
}

}  // namespace

Result<ProcessTimers*> ProcessTimers::of(Process& process) {
  ProcessTimers* timers = ProcessTimers::find(process);
  if (timers) return timers;
  ProcessTimers* made = TRY(or_no_memory(new ProcessTimers(process)));
  if (process.signals.timers.compare_exchange_strong(timers, made)) return made;
  delete made;
  return timers;
}

void ProcessTimers::destroy() {
  for (TimerSlot& slot : interval_timers_) slot.clear();
  delete_posix_timers();
  retire();
}

Result<> ProcessTimers::create_interval_timer(int which) {
  if (!interval_slot(which).is_empty()) return {};
  bool user_only = which == ITIMER_VIRTUAL;
  Clock clock(Clock::Kind::kProcess, process_.pid(),
              user_only ? Clock::Measure::kSampledUser : Clock::Measure::kSampled);
  SignalTimer::Notice notice{user_only ? SIGVTALRM : SIGPROF};
  if (which == ITIMER_REAL) clock = Clock(), notice.signal = SIGALRM;

  auto timer = interval_slot(which).lock();
  if (!*timer) *timer = TRY(or_no_memory(new SignalTimer(*this, clock, notice, nullptr)));
  return {};
}

Result<int> ProcessTimers::create_posix_timer(Task& creator, Clock clock,
                                              SignalTimer::Notice notice, bool id_as_value) {
  if (clock.kind() == Clock::Kind::kThread && !has_thread_timers_.load())
    has_thread_timers_.store(true);
  for (;;) {
    int id = TRY(posix_timers_.find_empty(creator));
    auto timer = posix_slot(id)->lock();
    if (*timer) continue;

    siginfo_t info = blank_signal(notice.signal, SI_TIMER);
    info.si_tid = id;
    info.si_value = notice.value;
    if (id_as_value) info.si_int = id;
    QueuedSignal* entry = QueuedSignal::create(info, *creator.credentials().account,
                                               process_.limit(RLIMIT_SIGPENDING));
    if (!entry) return Error(EAGAIN);
    if ((*timer = new SignalTimer(*this, clock, notice, entry))) return id;
    entry->drop();
    return Error(EAGAIN);
  }
}

void ProcessTimers::delete_posix_timers() {
  constexpr int kBatch = 256;
  for (int id = 0; id < posix_timers_.size(); id++) {
    posix_slot(id)->clear();
    if (id % kBatch == kBatch - 1) yield_point();
  }
}

void ProcessTimers::for_each_timer(auto use) {
  for (TimerSlot& slot : interval_timers_) slot.with_timer(use);
  for (int id = 0; id < posix_timers_.size(); id++) posix_slot(id)->with_timer(use);
}

[[gnu::noinline]] void ProcessTimers::note_delivery(siginfo_t& info) {
  auto note = [&](SignalTimer& timer) { timer.note_delivery(info); };
  // The interval timer's signal may have merged with any other SIGALRM.
  if (info.si_signo == SIGALRM) interval_slot(ITIMER_REAL).with_timer(note);
  if (TimerSlot* slot = info.si_code == SI_TIMER ? posix_slot(info.si_tid) : nullptr)
    slot->with_timer(note);
}

void ProcessTimers::resume(SignalSet signals) {
  if (signals) for_each_timer([&](SignalTimer& timer) { timer.resume(signals); });
}

void ProcessTimers::fire_due(ProcessorTimers& timers, const ResourceUsage& usage) {
  Holding holding(processor_lock);
  for (size_t measure = 0; measure < timers.size(); measure++)
    timers[measure].fire_due(Clock::measured(usage, static_cast<Clock::Measure>(measure)));
}

void ProcessTimers::forget(Task& thread) {
  // Of this and a first such timer, which looks whether the thread is exiting, one sees the other.
  if (!has_thread_timers_.load()) return;
  Holding holding(processor_lock);
  for (TimerHeap& heap : thread.signals.processor_timers) {
    while (Timer* timer = heap.first()) heap.remove(*timer);
  }
}

void ProcessTimers::follow_wall_clock() {
  for_each_timer([](SignalTimer& timer) { timer.follow_wall_clock(); });
}

// Processor-time timers and RLIMIT_CPU.
static void check_cpu_timers(Thread& thread) {
  Task& task = *as_task(&thread);
  Process& process = task.process();
  ProcessTimers* timers = ProcessTimers::find(process);
  if (ProcessorTimers& own = task.signals.processor_timers; timers && has_any(own))
    timers->fire_due(own, task.usage_now());

  bool timed = timers && has_any(timers->processor_timers);
  bool limited = process.limit(RLIMIT_CPU) != RLIM64_INFINITY;
  if ((!timed && !limited) || !is_time_to_sum(process)) return;
  ResourceUsage usage = process.sampled_usage();
  if (timed) timers->fire_due(timers->processor_timers, usage);
  if (limited) enforce_processor_limit(process, usage);
}

static const Hook on_tick(user_tick_hooks, check_cpu_timers);
