#include "kernel/signal/signal_timer.hh"

#include "kernel/signal/process_timers.hh"
#include "kernel/signal/routing.hh"

namespace {

// However short its interval, a timer leaves the program this long after each delivery. The
// expiries between are overruns.
constexpr Nanoseconds kShortestPeriod = 100 * kMicrosecond;

Borrowed<Task> thread_of(const Process& process, int tid) {
  Borrowed<Task> thread = find_task(tid);
  return thread && &thread->process() == &process ? thread : nullptr;
}

}  // namespace

void SignalTimer::destroy() {
  disarm();
  if (entry_) entry_->drop();
  retire();
}

Nanoseconds SignalTimer::now() const {
  if (!clock_.counts_processor_time()) return on_wall_ ? wall_clock_now() : monotonic_now();
  Result<Nanoseconds> time = clock_.read();
  return time ? *time : 0;
}

// Null if the clock's thread has ended.
TimerHeap* SignalTimer::processor_heap() const {
  auto measure = static_cast<size_t>(clock_.measure());
  if (clock_.kind() == Clock::Kind::kProcess) return &owner_.processor_timers[measure];
  Borrowed<Task> thread = thread_of(owner_.process(), clock_.owner());
  return thread && !thread->exiting.load() ? &thread->signals.processor_timers[measure] : nullptr;
}

// `earliest` is on the monotonic clock.
void SignalTimer::arm(Nanoseconds earliest) {
  if (awaits_delivery_ || expiry_ == kForever || !signal_) return;
  if (!clock_.counts_processor_time()) return start(std::max(next_deadline(), earliest));
  Holding holding(owner_.processor_lock);
  heap_ = processor_heap();
  if (heap_) heap_->insert(*this, expiry_);
}

void SignalTimer::disarm() {
  if (!clock_.counts_processor_time()) return cancel();
  Holding holding(owner_.processor_lock);
  if (deadline() != kForever) heap_->remove(*this);
}

TimerSetting SignalTimer::get() const {
  Nanoseconds expiry = expiry_, interval = interval_;
  if (expiry == kForever) return {0, interval};
  if (clock_.counts_processor_time() && !processor_heap()) return {};
  Nanoseconds left = expiry - now();
  if (left <= 0 && interval) left = interval + left % interval;
  if (left <= 0 && !signal_) return {};
  return {std::max(left, kMicrosecond), interval};
}

bool SignalTimer::is_set_to(TimerSetting setting, bool absolute) const {
  bool is_running = deadline() != kForever;
  if (is_running != (setting.value != 0) || clock_.counts_processor_time()) return false;
  std::atomic_thread_fence(acquire);  // pairs with the end of a firing, in fire_due()
  if (awaits_delivery_ || overruns_ || last_overrun) return false;
  if (!is_running) return expiry_ == kForever && interval_ == 0;
  return absolute && on_wall_ == (clock_.kind() == Clock::Kind::kWall) &&
         expiry_ == setting.value && interval_ == setting.interval && now() < setting.value;
}

Result<> SignalTimer::set(TimerSetting setting, bool absolute) {
  if (clock_.counts_processor_time() && !processor_heap()) return Error(ESRCH);
  disarm();
  overruns_ = last_overrun = 0;
  awaits_delivery_ = false;
  on_wall_ = absolute && clock_.kind() == Clock::Kind::kWall;
  interval_.store(setting.value ? setting.interval : 0, relaxed);
  expiry_.store(kForever, relaxed);
  if (setting.value == 0) return {};
  Nanoseconds time = now();
  expiry_.store(std::min(absolute ? setting.value : later_by(time, setting.value), kForever - 1),
                relaxed);
  if (expiry_ <= time && signal_) expire(time);
  arm();
  return {};
}

// Moves past `now`. Returns how many expiries were due, beyond the first.
i64 SignalTimer::advance(Nanoseconds now) {
  Nanoseconds late = now - expiry_, interval = interval_;
  expiry_ = interval ? later_by(now - late % interval, interval) : kForever;
  return interval ? std::min<i64>(late / interval, INT32_MAX) : 0;
}

// Returns whether the signal has been queued.
bool SignalTimer::send() {
  if (!entry_) return *post_signal(owner_.process(), blank_signal(signal_, SI_KERNEL));
  if (!thread_) return post_signal(owner_.process(), *entry_);
  Borrowed<Task> thread = thread_of(owner_.process(), thread_);
  return thread && post_signal(*thread, *entry_);
}

[[gnu::noinline]] void SignalTimer::expire(Nanoseconds now) {
  overruns_ = advance(now);
  // The two interval timers on processor time run on: they fire at most once in a tick.
  awaits_delivery_ = entry_ || !clock_.counts_processor_time();
  if (entry_ && entry_->is_lent()) {
    overruns_++;
  } else if (!send() && awaits_delivery_ && interval_) {
    // Whoever has just caught or blocked the signal sees this, or else the second try succeeds.
    owner_.process().signals.ignored_from_timers.fetch_or(signal_set(signal_));
    if (entry_ || !owner_.process().signals.queue.pending(signal_set(signal_))) send();
  }
}

Nanoseconds SignalTimer::fire(Nanoseconds time) {
  if (on_wall_) time = now();
  if (time >= expiry_) expire(time);
  return awaits_delivery_ ? kForever : next_deadline();
}

// Goes on from the present, unless its signal is still queued.
void SignalTimer::restart() {
  disarm();  // which waits for a firing on another core
  if (!awaits_delivery_) return arm();
  if (entry_ && entry_->is_lent()) return;
  awaits_delivery_ = false;
  if (expiry_ == kForever) return;
  if (Nanoseconds time = now(); expiry_ <= time) overruns_ += advance(time) + 1;
  arm(monotonic_now() + kShortestPeriod);
}

void SignalTimer::note_delivery(siginfo_t& info) {
  restart();
  if (entry_) info.si_overrun = last_overrun = std::min<i64>(overruns_, INT32_MAX);
}

void SignalTimer::resume(SignalSet signals) {
  if (signal_ && signals & signal_set(signal_)) restart();
}

void SignalTimer::follow_wall_clock() {
  if (!on_wall_) return;
  disarm();
  arm();
}
