// The threads that are waiting for one core, in order of virtual time.
//
// The queue's clock follows the least virtual time among them and the running thread, and never
// goes back. A thread's lead over the clock is what it owes the others. It keeps that when it
// sleeps, and takes it along to another core.
#pragma once

#include "kernel/sched/real_time.hh"
#include "kernel/sync/spinlock.hh"

class alignas(kCacheLine) RunQueue {
 public:
  enum class Arrival : u8 {
    kRunnable,
    kWoken,
    kBound,  // no other core may take it
  };

  // These are hints to any core but the queue's own.
  unsigned length() const { return length_.load(relaxed); }
  bool has_movable() const { return movable_.load(relaxed) > 0; }
  bool is_idle() const { return idle_.load(relaxed); }
  // The weight of the waiting threads and the running one.
  u64 load() const { return waiting_weight_.load(relaxed) + running_weight_.load(relaxed); }
  // No waiting thread has a higher rank than this.
  unsigned waiting_rank() const { return waiting_rank_.load(relaxed); }

  Nanoseconds lead_of(const Thread& thread) const {
    return lead_over(thread.virtual_time, clock_.load(relaxed));
  }
  bool has_real_time_lead(const Thread& thread) const { return lead_of(thread) < -kRankSpan / 2; }
  // The lead with which a new thread begins here.
  Nanoseconds first_lead(const Thread& thread) const;

  enum class Effect : u8 { kNone, kEndsIdleness, kMayPreempt };
  // The thread is off its core.
  Effect add(Thread& thread, Nanoseconds lead, Arrival arrival);
  Effect add_real_time(Thread& thread, Arrival arrival);
  // Moves the thread to where its new rank belongs. False if it is not in this queue.
  bool reorder(Thread& thread);
  // Removes it. False likewise.
  bool withdraw(Thread& thread);
  // Removes the first thread that may move and is `wanted`. It looks at only the first few.
  Thread* take_movable(auto wanted);

  // The rest are for the queue's own core.
  Thread* take() { return length() > 0 ? take_first(*threads_.lock()) : nullptr; }
  // If this returns null, the next add() wakes the core, or says that it ends idleness.
  Thread* take_or_idle();
  // After that, it rests until an interrupt has come. With mwait, add() needs none to wake a core
  // that `is_ticking`, and if the processor should miss the write, the tick makes up for it.
  void await_work(bool is_ticking);
  // Also puts the running thread behind all whose turns are due, for when it is added again.
  Thread* take_for_yield(Thread& running) { return length() > 0 ? take_due(running) : nullptr; }
  // For a thread that is about to run here, and was not waiting here.
  void adopt(Thread& thread, Nanoseconds lead);

  void note_exit(const Thread& thread) { last_exit_.store(thread.virtual_time, relaxed); }
  // Returns whether the running thread's turn is over.
  bool tick(Thread& running);
  // The lead over the running thread of the first in the queue, if that one may preempt it.
  std::optional<Nanoseconds> lead_of_woken(const Thread& running);
  // Shares out the time that threads have waited since the last tick, and returns it.
  Nanoseconds sample_waiting(Nanoseconds elapsed);

  // Whether ranks may have a say in what runs next.
  bool involves_real_time(const Thread& running) const {
    return (running.rank | waiting_rank()) || has_real_time_lead(running);
  }
  // Makes waiting_rank() exact, and returns it.
  unsigned review_waiting_rank();
  // The first that is not real-time, if its turn comes before the running thread's.
  Thread* take_ordinary(const Thread& running);

 private:
  static bool is_behind(const Thread& one, const Thread& other) {
    return lead_over(one.virtual_time, other.virtual_time) < 0;
  }
  using Threads = Tree<Thread, &Thread::queue_link, is_behind>;

  static bool contains(const Threads& locked, const Thread& thread);
  Thread* take_due(Thread& running);
  Thread* take_first(Threads& locked);
  Thread* take(Threads& locked, Thread& thread);
  void insert(Threads& locked, Thread& thread, Arrival arrival);
  void set_time_by_rank(Thread& thread);
  void remove(Threads& locked, Thread& thread);
  void count(const Thread& thread, int change);
  void advance_clock(VirtualTime to);

  Guarded<Threads> threads_;
  // Written under the lock.
  std::atomic<unsigned> length_ = 0;
  std::atomic<bool> idle_ = false;
  bool wakes_at_a_write_ = false;
  bool tick_found_sleeper_ = false;  // running, while others waited
  std::atomic<u8> waiting_rank_ = 0;
  std::atomic<u64> waiting_weight_ = 0;
  // Written by the queue's core.
  std::atomic<unsigned> running_weight_ = 0;
  std::atomic<VirtualTime> clock_ = 0, last_exit_ = 0;
  // Under the lock too. Cores that look for work read it, and pinned threads never change it.
  alignas(kCacheLine) std::atomic<unsigned> movable_ = 0;
};

extern PerCore<RunQueue> run_queues;

Thread* RunQueue::take_movable(auto wanted) {
  constexpr unsigned kMostSeen = 64;
  if (!has_movable()) return nullptr;
  auto threads = threads_.lock();
  Thread* thread = threads->front();
  for (unsigned seen = 0; thread && seen < kMostSeen; seen++, thread = Threads::after(thread)) {
    if (!thread->queued_as_movable || !wanted(*thread)) continue;
    remove(*threads, *thread);
    return thread;
  }
  return nullptr;
}
