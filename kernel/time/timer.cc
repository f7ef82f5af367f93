#include "kernel/time/timer.hh"

#include "kernel/arch/apic.hh"
#include "kernel/arch/core.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/calibration.hh"

// A pairing heap (Fredman and others, 1986). Most timers are cancelled soon, and for those both
// operations take constant time.
class TimerHeap {
 public:
  Nanoseconds earliest() const { return root_ ? root_->deadline() : kForever; }

  void insert(Timer& timer) {
    timer.child_ = nullptr;
    attach(root_, meld(root_, &timer));
  }

  void remove(Timer& timer) {
    attach(*timer.referrer_, &timer == root_ ? nullptr : timer.sibling_);
    attach(root_, meld(root_, meld_siblings(timer.child_)));
  }

  void fire_due(Nanoseconds now) {
    while (earliest() <= now) {
      Timer& timer = *root_;
      remove(timer);
      Nanoseconds again = timer.fire(now);
      if (again != kForever) again = std::max(again, now + kShortestPeriod);
      timer.deadline_.store(again, release);  // after kForever, its owner may destroy it
      if (again != kForever) insert(timer);
    }
  }

 private:
  // Or a periodic timer could keep its core in the interrupt handler.
  static constexpr Nanoseconds kShortestPeriod = 50 * kMicrosecond;

  static void attach(Timer*& place, Timer* timer) {
    place = timer;
    if (timer) timer->referrer_ = &place;
  }

  // A root's own sibling and referrer mean nothing.
  static Timer* meld(Timer* first, Timer* second) {
    if (!first || !second) return first ? first : second;
    if (second->deadline() < first->deadline()) std::swap(first, second);
    attach(second->sibling_, first->child_);
    attach(first->child_, second);
    return first;
  }

  static Timer* meld_siblings(Timer* next) {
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

  Timer* root_;
};

namespace {

struct alignas(kCacheLine) CoreTimers {
  Guarded<TimerHeap> heap;
  Nanoseconds alarm;  // when the hardware will next interrupt
};
PER_CORE PerCore<CoreTimers> timers;

void move_alarm(Nanoseconds deadline) {
  timers->alarm = deadline;
  deadline == kForever ? apic::set_timer(0) : set_alarm(deadline - monotonic_now());
}

}  // namespace

void Timer::start(Nanoseconds deadline) {
  if (deadline == kForever) return;
  deadline = std::max<Nanoseconds>(deadline, 0);
  core_ = this_core();
  deadline_.store(deadline, relaxed);
  timers->heap.lock()->insert(*this);
  if (deadline < timers->alarm) move_alarm(deadline);
}

void Timer::cancel() {
  if (deadline_.load(acquire) == kForever) return;
  auto heap = timers.on(core_).heap.lock();
  if (deadline() == kForever) return;
  heap->remove(*this);
  deadline_.store(kForever, relaxed);
}

void run_timers(Nanoseconds now, Nanoseconds next_tick) {
  auto heap = timers->heap.lock();
  heap->fire_due(now);
  move_alarm(std::min(heap->earliest(), next_tick));
}
