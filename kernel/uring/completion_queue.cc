#include "kernel/uring/completion_queue.hh"

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/sched/pacer.hh"
#include "kernel/uring/issuer.hh"

namespace uring {

CompletionQueue::~CompletionQueue() {
  while (Overflow* left = overflow_.pop_front()) delete left;
}

void CompletionQueue::post(std::span<const Outcome> outcomes, bool are_counted) {
  {
    Holding locked(lock_);
    size_t fitting = overflow_.empty() ? std::min<size_t>(outcomes.size(), room()) : 0;
    write(outcomes.first(fitting));
    if (fitting < outcomes.size()) [[unlikely]]
      keep_for_later(outcomes.subspan(fitting));
    if (are_counted) count(outcomes.size());
  }
  announce();
}

bool CompletionQueue::try_post(const Outcome& outcome) {
  {
    Holding locked(lock_);
    if (!overflow_.empty() || room() == 0) return false;
    write({&outcome, 1});
    count(1);
  }
  announce();
  return true;
}

// The second half of a long entry stays zero.
void CompletionQueue::write(std::span<const Outcome> outcomes) {
  const u32 mask = entries_ - 1, step = entry_size_;
  u32 tail = tail_.load(relaxed);
  for (const Outcome& outcome : outcomes)
    pages_.at<Outcome>(sizeof(RingHeader) + (tail++ & mask) * step) = outcome;
  tail_.store(tail, relaxed);
  header().cq_tail.store(tail, release);  // pairs with the program's load
}

[[gnu::noinline]] void CompletionQueue::keep_for_later(std::span<const Outcome> outcomes) {
  for (const Outcome& outcome : outcomes) {
    if (auto* kept = new Overflow{{}, outcome}) {
      overflow_.push_back(kept);
    } else {
      header().cq_lost++;
      has_lost_ = true;
    }
  }
  if (!overflow_.empty() && !has_overflowed_.exchange(true))
    header().sq_flags |= IORING_SQ_CQ_OVERFLOW;
}

[[gnu::noinline]] void CompletionQueue::take_in_overflow() {
  for (Pacer pacer(256); has_overflowed(); pacer.step()) {
    Holding locked(lock_);
    if (room() == 0) break;
    if (Overflow* oldest = overflow_.pop_front()) {
      write({&oldest->outcome, 1});
      delete oldest;
    }
    if (!overflow_.empty()) continue;
    has_overflowed_ = false;
    header().sq_flags &= ~IORING_SQ_CQ_OVERFLOW;
  }
  sleepers.wake_all();
}

void CompletionQueue::discard_overflow() {
  for (Pacer pacer(256); has_overflowed(); pacer.step()) {
    Holding locked(lock_);
    delete overflow_.pop_front();
    has_overflowed_ = !overflow_.empty();
  }
}

// Counting completions. So that this is short, each countdown that ends wakes the next.

void CompletionQueue::count(size_t completions) {
  count_ += completions;
  if (countdowns_.empty()) [[likely]]
    return;
  for (Pacer pacer(64); Countdown* first = countdowns_.front();) {
    if (first->target_ > count_ || pacer.is_due()) return;
    countdowns_.remove(first);
    first->is_over_ = true;
    first->request_->wake();
  }
}

void CompletionQueue::Countdown::start(CompletionQueue& queue, Request& request, u32 count) {
  Holding locked(queue.lock_);
  queue_ = &queue, request_ = &request, target_ = queue.count_ + count;
  queue.countdowns_.insert(this);
}

CompletionQueue::Countdown::~Countdown() {
  if (!queue_) return;
  Holding locked(queue_->lock_);
  is_over() ? queue_->count(0) : queue_->countdowns_.remove(this);
}

// Telling of completions.

void CompletionQueue::announce() {
  sleepers.wake_all();  // its fence also comes before the next load, and pairs with poll
  if (is_observed_.load(relaxed)) tell_observers();
}

[[gnu::noinline]] void CompletionQueue::tell_observers() {
  pollers_.wake_all(kInputReady);
  Borrowed<EventCounter> counter = eventfd_.borrow();
  if (!counter || header().cq_flags.load(relaxed) & IORING_CQ_EVENTFD_DISABLED) return;
  Task* task = running_task();
  if (!eventfd_is_for_workers_ || (task && task->issuer && task->issuer->is_worker()))
    counter->raise();
}

Result<> CompletionQueue::set_eventfd(Ref<EventCounter> counter, bool only_for_workers) {
  Holding locked(lock_);
  if (eventfd_) return Error(EBUSY);
  eventfd_is_for_workers_ = only_for_workers;
  eventfd_ = std::move(counter);
  is_observed_ = true;
  return {};
}

Result<> CompletionQueue::clear_eventfd() {
  Ref<EventCounter> old;
  Holding locked(lock_);
  old = eventfd_.exchange(nullptr);
  return old ? Result<>() : Error(ENXIO);
}

}  // namespace uring
