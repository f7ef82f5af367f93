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
  delete_from(0);
  retire();
}

[[gnu::noinline]] Result<> ProcessTimers::install(Table& table, size_t slot, Clock clock,
                                                  const SignalTimer::Notice& notice,
                                                  QueuedSignal* entry) {
  if (slot >= table.slots.size()) {
    auto larger = TRY(HeapArray<SignalTimer*>::create(std::max<size_t>(2 * slot, 8)));
    std::ranges::fill(std::ranges::copy(table.slots, larger.begin()).out, larger.end(), nullptr);
    table.slots = std::move(larger);
  }
  table.slots[slot] = TRY(or_no_memory(new SignalTimer(process_, clock, notice, entry)));
  return {};
}

Result<> ProcessTimers::create_interval_timer(int which) {
  auto table = table_.lock();
  if (table->at(which)) return {};
  if (which == ITIMER_REAL) return install(*table, which, Clock(), {SIGALRM});
  bool user_only = which == ITIMER_VIRTUAL;
  Clock clock(Clock::Kind::kProcess, process_.pid(),
              user_only ? Clock::Measure::kSampledUser : Clock::Measure::kSampled);
  return install(*table, which, clock, {user_only ? SIGVTALRM : SIGPROF});
}

Result<int> ProcessTimers::create_posix_timer(const Task& creator, Clock clock,
                                              SignalTimer::Notice notice, bool id_as_value) {
  auto table = table_.lock();
  while (table->at(table->lowest_free)) table->lowest_free++;
  siginfo_t info = blank_signal(notice.signal, SI_TIMER);
  info.si_tid = static_cast<int>(table->lowest_free - kFirstPosixTimer);
  info.si_value = notice.value;
  if (id_as_value) info.si_int = info.si_tid;

  QueuedSignal* entry =
      QueuedSignal::create(info, *creator.credentials().account, process_.limit(RLIMIT_SIGPENDING));
  if (entry && install(*table, table->lowest_free, clock, notice, entry)) return info.si_tid;
  if (entry) entry->drop();
  return Error(EAGAIN);
}

Result<> ProcessTimers::delete_posix_timer(int id) {
  auto table = table_.lock();
  i64 slot = posix_slot(id);
  if (!table->at(slot)) return Error(EINVAL);
  delete std::exchange(table->slots[slot], nullptr);
  table->lowest_free = std::min<size_t>(table->lowest_free, slot);
  return {};
}

void ProcessTimers::delete_posix_timers() { delete_from(kFirstPosixTimer); }

// It is a safe point if there are many.
void ProcessTimers::delete_from(size_t first) {
  constexpr size_t kBatch = 256;
  for (size_t slot = first;; yield_point()) {
    auto table = table_.lock();
    for (size_t end = std::min(slot + kBatch, table->slots.size()); slot < end; slot++)
      delete std::exchange(table->slots[slot], nullptr);
    table->lowest_free = kFirstPosixTimer;
    if (slot >= table->slots.size()) return;
  }
}

void ProcessTimers::note_delivery(siginfo_t& info) {
  auto table = table_.lock();
  // The interval timer's signal may have merged with any other SIGALRM.
  if (SignalTimer* timer = info.si_signo == SIGALRM ? table->at(ITIMER_REAL) : nullptr)
    timer->note_delivery(info);
  if (SignalTimer* timer = info.si_code == SI_TIMER ? table->at(posix_slot(info.si_tid)) : nullptr)
    timer->note_delivery(info);
}

void ProcessTimers::resume(SignalSet signals) {
  if (!signals) return;
  auto table = table_.lock();
  for (SignalTimer* timer : table->slots) {
    if (timer) timer->resume(signals);
  }
}

void ProcessTimers::fire_due(ProcessorTimers& timers, const ResourceUsage& usage) {
  auto table = table_.lock();
  for (size_t measure = 0; measure < timers.size(); measure++)
    timers[measure].fire_due(Clock::measured(usage, static_cast<Clock::Measure>(measure)));
}

void ProcessTimers::forget(Task& thread) {
  auto table = table_.lock();
  for (TimerHeap& heap : thread.signals.processor_timers) {
    while (Timer* timer = heap.first()) heap.remove(*timer);
  }
}

void ProcessTimers::follow_wall_clock() {
  auto table = table_.lock();
  for (SignalTimer* timer : table->slots) {
    if (timer) timer->follow_wall_clock();
  }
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
