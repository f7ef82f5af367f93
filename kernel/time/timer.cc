#include "kernel/time/timer.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/calibration.hh"

namespace {

// No number of timers may keep a core in the interrupt handler. After firing them for so long, it
// goes back to its tasks for a while. Nor does one timer fire again any sooner.
constexpr Nanoseconds kLongestRun = 100 * kMicrosecond, kPause = 100 * kMicrosecond;

struct alignas(kCacheLine) CoreTimers {
  Guarded<TimerHeap> heap;
  Nanoseconds alarm;  // when the hardware will next interrupt
};
PER_CORE PerCore<CoreTimers> timers;

void move_alarm(Nanoseconds deadline) {
  timers->alarm = deadline;
  deadline == kForever ? cancel_alarm() : set_alarm(deadline - monotonic_now());
}

}  // namespace

void TimerHeap::attach(Timer*& place, Timer* timer) {
  place = timer;
  if (timer) timer->referrer_ = &place;
}

// A root's own sibling and referrer mean nothing.
Timer* TimerHeap::meld(Timer* first, Timer* second) {
  if (!first || !second) return first ? first : second;
  if (second->deadline() < first->deadline()) std::swap(first, second);
  attach(second->sibling_, first->child_);
  attach(first->child_, second);
  return first;
}

Timer* TimerHeap::meld_siblings(Timer* next) {
  Timer* pairs = nullptr;
  while (Timer* first = next) {
    Timer* second = first->sibling_;
    next = second ? second->sibling_ : nullptr;
    Timer* pair = meld(first, second);
    pair->sibling_ = std::exchange(pairs, pair);
  }
  Timer* all = nullptr;
  while (pairs) all = meld(all, std::exchange(pairs, pairs->sibling_));
  return all;
}

void TimerHeap::insert(Timer& timer, Nanoseconds deadline) {
  timer.deadline_.store(deadline, relaxed);
  timer.child_ = nullptr;
  attach(root_, meld(root_, &timer));
}

void TimerHeap::unlink(Timer& timer) {
  attach(*timer.referrer_, &timer == root_ ? nullptr : timer.sibling_);
  attach(root_, meld(root_, meld_siblings(timer.child_)));
}

void TimerHeap::remove(Timer& timer) {
  unlink(timer);
  timer.deadline_.store(kForever, relaxed);
}

bool TimerHeap::fire_due(Nanoseconds now) {
  for (Nanoseconds end = 0; earliest() <= now;) {
    Timer& timer = *root_;
    unlink(timer);
    if (Nanoseconds again = timer.fire(now); again != kForever) {
      insert(timer, std::max(again, now + kPause));
    } else {
      timer.deadline_.store(kForever, release);  // its owner may now destroy it
    }
    if (earliest() > now) break;
    if (!end) end = monotonic_now() + kLongestRun;
    if (monotonic_now() > end) return false;
  }
  return true;
}

void Timer::start(Nanoseconds deadline, u64 slack) {
  if (deadline == kForever) return;
  deadline = std::max<Nanoseconds>(deadline, 0);
  core_ = this_core();
  timers->heap.lock()->insert(*this, deadline);
  Nanoseconds wait = timers->alarm - deadline;
  if (wait > 0 && static_cast<u64>(wait) > slack) move_alarm(deadline);
}

void Timer::cancel() {
  if (deadline_.load(acquire) == kForever) return;  // pairs with fire_due()
  auto heap = timers.on(core_).heap.lock();
  if (deadline() != kForever) heap->remove(*this);
}

void interrupt_by(Nanoseconds deadline) {
  if (deadline < timers->alarm) move_alarm(deadline);
}

void run_timers(Nanoseconds now, Nanoseconds next_tick) {
  auto heap = timers->heap.lock();
  bool finished = heap->fire_due(now);
  move_alarm(finished ? std::min(heap->earliest(), next_tick) : monotonic_now() + kPause);
}
