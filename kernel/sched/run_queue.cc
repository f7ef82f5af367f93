#include "kernel/sched/run_queue.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/sync/spinlock.hh"

namespace run_queue {
namespace {

// How many cores a waker looks at. Neighbours in number are usually neighbours in the machine.
constexpr unsigned kNeighbourhood = 16;

using Threads = List<Thread, &Thread::queue_link>;

// The atomics are written under the lock, and are hints to anyone who reads them without it.
struct alignas(kCacheLine) Queue {
  Guarded<Threads> threads;
  std::atomic<unsigned> length;
  std::atomic<bool> idle;
  alignas(kCacheLine) std::atomic<unsigned> movable;
  unsigned last_compared;

  void count(const Thread& thread, int change) {
    length.store(length.load(relaxed) + change, relaxed);
    if (thread.queued_as_movable) movable.store(movable.load(relaxed) + change, relaxed);
  }
  Thread* remove(Threads& locked, Thread* entry) {
    if (!entry) return nullptr;
    locked.remove(entry);
    count(*entry, -1);
    return entry;
  }
};
PER_CORE PerCore<Queue> queues;

void push(Thread& thread, unsigned core, bool first = false) {
  Queue& queue = queues.on(core);
  bool was_idle;
  {
    auto threads = queue.threads.lock();
    was_idle = queue.idle.load(relaxed);
    queue.idle.store(false, relaxed);
    thread.queued_as_movable = thread.movable && !first;
    first ? threads->push_front(&thread) : threads->push_back(&thread);
    queue.count(thread, +1);
  }
  if (was_idle && core != this_core()) interrupt_core(core);
}

// The first of the `count` cores from `start` onwards that is acceptable.
std::optional<unsigned> search(unsigned start, unsigned count, auto acceptable) {
  for (unsigned core = start, left = std::min(count, core_count()); left > 0; left--) {
    if (acceptable(core)) return core;
    if (++core == core_count()) core = 0;
  }
  return std::nullopt;
}

bool is_idle(unsigned core) { return queues.on(core).idle.load(relaxed); }

unsigned allowed_core(const Thread& thread, unsigned preferred) {
  auto allowed = [&](unsigned core) { return thread.affinity.contains(core); };
  return search(preferred, kMaxCores, allowed).value_or(preferred);
}

unsigned idle_core(const Thread& thread, unsigned preferred, unsigned reach) {
  preferred = allowed_core(thread, preferred);
  if (!thread.movable) return preferred;
  auto free = [&](unsigned core) { return thread.affinity.contains(core) && is_idle(core); };
  return search(preferred, reach, free).value_or(preferred);
}

Thread* take_movable(unsigned from, unsigned to) {
  Queue& queue = queues.on(from);
  if (queue.movable.load(relaxed) == 0) return nullptr;
  auto threads = queue.threads.lock();
  for (Thread& thread : *threads) {
    if (!thread.queued_as_movable || !thread.affinity.contains(to)) continue;
    count_event(Event::kTaskMoved);
    return queue.remove(*threads, &thread);
  }
  return nullptr;
}

}  // namespace

void add(Thread& thread, Placement placement) {
  if (placement == Placement::kNext) return push(thread, this_core(), true);
  bool stays = placement == Placement::kThisCore && queues->length.load(relaxed) == 0;
  push(thread,
       stays ? allowed_core(thread, this_core()) : idle_core(thread, this_core(), kMaxCores));
}

void add_woken(Thread& thread) {
  unsigned last = thread.core.load(relaxed);
  bool about_to_be_free = last == this_core() && current_thread().exiting.load(relaxed);
  push(thread,
       about_to_be_free ? allowed_core(thread, last) : idle_core(thread, last, kNeighbourhood));
}

Thread* take() {
  Queue& queue = *queues;
  if (queue.length.load(relaxed) == 0) return nullptr;
  auto threads = queue.threads.lock();
  return queue.remove(*threads, threads->front());
}

Thread* take_or_steal() {
  Thread* thread = take();
  auto steal = [&](unsigned core) { return (thread = take_movable(core, this_core())) != nullptr; };
  Queue& queue = *queues;
  if (!thread && !queue.idle.load(relaxed)) search(this_core(), kMaxCores, steal);
  if (thread) return thread;

  auto threads = queue.threads.lock();
  queue.idle.store(threads->empty(), relaxed);
  return queue.remove(*threads, threads->front());
}

void balance() {
  Queue& queue = *queues;
  auto hand_over = [&](unsigned core) {
    if (Thread* thread = take_movable(this_core(), core)) push(*thread, core);
    return queue.movable.load(relaxed) == 0;
  };
  if (queue.movable.load(relaxed) == 0) return;
  if (search(this_core(), kMaxCores,
             [&](unsigned core) { return is_idle(core) && hand_over(core); }))
    return;

  unsigned other = ++queue.last_compared % core_count();
  if (length(other) + 1 < length(this_core())) hand_over(other);
}

unsigned length(unsigned core) { return queues.on(core).length.load(relaxed); }

}  // namespace run_queue
