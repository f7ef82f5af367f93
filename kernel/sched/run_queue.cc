#include "kernel/sched/run_queue.hh"

#include <linux/sched.h>

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/features.hh"

PER_CORE PerCore<RunQueue> run_queues;

void RunQueue::count(const Thread& thread, int change) {
  length_.store(length() + change, relaxed);
  waiting_weight_.store(waiting_weight_.load(relaxed) + i64{change} * thread.queued_weight,
                        relaxed);
  if (thread.queued_as_movable) movable_.store(movable_.load(relaxed) + change, relaxed);
}

void RunQueue::insert(Threads& locked, Thread& thread, Arrival arrival) {
  thread.queued_weight = thread.weight;
  thread.queued_as_movable = thread.movable && arrival != Arrival::kBound;
  locked.insert(&thread);
  count(thread, +1);
}

void RunQueue::remove(Threads& locked, Thread& thread) {
  locked.remove(&thread);
  count(thread, -1);
}

void RunQueue::advance_clock(VirtualTime to) {
  if (lead_over(to, clock_.load(relaxed)) > 0) clock_.store(to, relaxed);
}

// It goes on from where the last thread to exit left off, so that a series of short lives gets no
// more than one long one. A light thread pays in advance for a tick that is more than its share.
Nanoseconds RunQueue::first_lead(const Thread& thread) const {
  Nanoseconds slice = to_virtual(kTick, thread.weight);
  return std::clamp(lead_over(last_exit_.load(relaxed), clock_.load(relaxed)),
                    std::max<Nanoseconds>(slice - kTick, 0), slice);
}

RunQueue::Effect RunQueue::add(Thread& thread, Nanoseconds lead, Arrival arrival) {
  bool is_woken = arrival == Arrival::kWoken,
       may_preempt = is_woken && thread.policy == SCHED_NORMAL;
  Nanoseconds least = is_woken && !may_preempt ? 0 : -kSleeperCredit;
  auto threads = threads_.lock();
  bool was_idle = is_idle();
  if (was_idle) {
    idle_.store(false, relaxed);
    lead = least;  // there is nobody to owe anything to
  }
  thread.virtual_time = clock_.load(relaxed) + std::clamp(lead, least, kLongestLead);
  thread.may_preempt = may_preempt;
  insert(*threads, thread, arrival);
  if (was_idle) return wakes_at_a_write_ ? Effect::kNone : Effect::kEndsIdleness;
  return may_preempt && threads->front() == &thread ? Effect::kMayPreempt : Effect::kNone;
}

// The clock never goes back, so those of one rank stay in order of arrival.
void RunQueue::set_time_by_rank(Thread& thread) {
  bool goes_first = std::exchange(thread.keeps_place, false) && thread.is_real_time();
  thread.virtual_time =
      clock_.load(relaxed) + lead_of_rank(thread.rank) - goes_first * kRankSpan / 2;
  thread.may_preempt = false;
  if (thread.rank > waiting_rank()) waiting_rank_.store(thread.rank, relaxed);
}

RunQueue::Effect RunQueue::add_real_time(Thread& thread, Arrival arrival) {
  auto threads = threads_.lock();
  if (threads->empty()) waiting_rank_.store(0, relaxed);
  set_time_by_rank(thread);
  insert(*threads, thread, arrival);
  if (!is_idle()) return Effect::kMayPreempt;
  idle_.store(false, relaxed);
  return wakes_at_a_write_ ? Effect::kNone : Effect::kEndsIdleness;
}

// If it is elsewhere, its time may be changing, and its links must not be followed.
bool RunQueue::contains(const Threads& locked, const Thread& thread) {
  Thread* before = locked.last_that([&](Thread& other) { return is_behind(other, thread); });
  Thread* found = before ? Threads::after(before) : locked.front();
  while (found && found != &thread && !is_behind(thread, *found)) found = Threads::after(found);
  return found == &thread;
}

bool RunQueue::withdraw(Thread& thread) {
  if (length() == 0) return false;
  auto threads = threads_.lock();
  if (!contains(*threads, thread)) return false;
  remove(*threads, thread);
  return true;
}

bool RunQueue::reorder(Thread& thread) {
  if (length() == 0) return false;
  auto threads = threads_.lock();
  if (!contains(*threads, thread)) return false;
  remove(*threads, thread);
  set_time_by_rank(thread);
  insert(*threads, thread, thread.queued_as_movable ? Arrival::kRunnable : Arrival::kBound);
  return true;
}

unsigned RunQueue::review_waiting_rank() {
  if (waiting_rank() == 0) return 0;
  auto threads = threads_.lock();
  Thread* first = threads->front();
  waiting_rank_.store(first ? first->rank : 0, relaxed);
  return waiting_rank();
}

Thread* RunQueue::take(Threads& locked, Thread& thread) {
  remove(locked, thread);
  running_weight_.store(thread.queued_weight, relaxed);
  advance_clock(thread.virtual_time);
  return &thread;
}

[[gnu::flatten]] Thread* RunQueue::take_first(Threads& locked) {
  Thread* first = locked.front();
  return first ? take(locked, *first) : nullptr;
}

Thread* RunQueue::take_ordinary(const Thread& running) {
  auto threads = threads_.lock();
  Thread* before =
      threads->last_that([this](Thread& thread) { return has_real_time_lead(thread); });
  Thread* first = before ? Threads::after(before) : threads->front();
  if (!first || !(running.is_real_time() || is_behind(*first, running))) return nullptr;
  return take(*threads, *first);
}

// Whoever sleeps while the core is idle earns as much credit as the thread that next wakes it.
Thread* RunQueue::take_or_idle() {
  auto threads = threads_.lock();
  if (threads->empty()) advance_clock(clock_.load(relaxed) + kSleeperCredit);
  idle_.store(threads->empty(), relaxed);
  running_weight_.store(0, relaxed);
  return take_first(*threads);
}

void RunQueue::await_work(bool is_ticking) {
  if (!cpu::in_use.mwait) {
    if (length() == 0) cpu::wait_for_interrupt();
    return;
  }
  if (wakes_at_a_write_ != is_ticking) {
    auto locked = threads_.lock();
    wakes_at_a_write_ = is_ticking;
  }
  cpu::monitor(&idle_);
  if (is_idle()) cpu::wait_for_write();
  if (kSanitized) checker::entered_kernel();
  cpu::take_interrupts();
}

[[gnu::flatten]] Thread* RunQueue::take_due(Thread& running) {
  auto threads = threads_.lock();
  Thread* last =
      threads->last_that([&](Thread& thread) { return lead_of(thread) <= running.yields_up_to; });
  if (!last) return nullptr;
  if (is_behind(running, *last)) running.virtual_time = last->virtual_time;
  return take_first(*threads);
}

void RunQueue::adopt(Thread& thread, Nanoseconds lead) {
  thread.virtual_time = clock_.load(relaxed) + lead;
  running_weight_.store(thread.weight, relaxed);
}

// Many threads that take turns to sleep could keep the clock still, each living on its credit, and
// so starve a thread that never sleeps. The clock therefore creeps on whenever a tick finds one.
// If the next tick finds one too, they have had a whole turn between them, and are charged for it.
bool RunQueue::tick(Thread& running) {
  bool has_slept =
      std::exchange(running.sleeps_at_tick, running.usage.sleeps) != running.usage.sleeps;
  running_weight_.store(running.weight, relaxed);
  auto threads = threads_.lock();
  Thread* first = threads->front();
  bool is_again = std::exchange(tick_found_sleeper_, first && has_slept);
  if (tick_found_sleeper_) {
    u64 weight = is_again ? std::max(running.weight, first->queued_weight) : 2 * load();
    advance_clock(clock_.load(relaxed) + to_virtual(kTick, std::max<u64>(weight, kUsualWeight)));
  }
  bool is_over = first && is_behind(*first, running);
  advance_clock(is_over ? first->virtual_time : running.virtual_time);
  return is_over;
}

// In a long queue the first few stand in for all, since each thread comes to the front in its turn.
Nanoseconds RunQueue::sample_waiting(Nanoseconds elapsed) {
  constexpr unsigned kMostSeen = 16;
  auto threads = threads_.lock();
  Nanoseconds total = elapsed * length();
  unsigned seen = std::min(length(), kMostSeen);
  Thread* thread = threads->front();
  for (unsigned left = seen; left > 0; left--, thread = Threads::after(thread))
    thread->time_waiting += total / seen;
  return total;
}

std::optional<Nanoseconds> RunQueue::lead_of_woken(const Thread& running) {
  auto threads = threads_.lock();
  Thread* first = threads->front();
  if (!first || !first->may_preempt) return std::nullopt;
  return lead_over(first->virtual_time, running.virtual_time);
}
