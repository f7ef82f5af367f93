#include "kernel/sched/run_queue.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/trap.hh"

namespace run_queue {
namespace {

// How many cores a waker looks at. Neighbours in number are usually neighbours in the machine.
constexpr unsigned kNeighbourhood = 16;

using Tasks = List<Schedulable, &Schedulable::queue_link>;

// The atomics are written under the lock, and are hints to anyone who reads them without it.
struct alignas(kCacheLine) Queue {
  Guarded<Tasks> tasks;
  std::atomic<unsigned> length;
  std::atomic<bool> idle;
  alignas(kCacheLine) std::atomic<unsigned> movable;
  unsigned last_compared;

  void count(const Task& task, int change) {
    length.store(length.load(relaxed) + change, relaxed);
    if (task.queued_as_movable) movable.store(movable.load(relaxed) + change, relaxed);
  }
  Task* remove(Tasks& locked, Schedulable* entry) {
    if (!entry) return nullptr;
    locked.remove(entry);
    count(*static_cast<Task*>(entry), -1);
    return static_cast<Task*>(entry);
  }
};
PER_CORE PerCore<Queue> queues;

void push(Task& task, unsigned core, bool first = false) {
  Queue& queue = queues.on(core);
  bool was_idle;
  {
    auto tasks = queue.tasks.lock();
    was_idle = queue.idle.load(relaxed);
    queue.idle.store(false, relaxed);
    task.queued_as_movable = task.movable && !first;
    first ? tasks->push_front(&task) : tasks->push_back(&task);
    queue.count(task, +1);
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

unsigned allowed_core(const Task& task, unsigned preferred) {
  auto allowed = [&](unsigned core) { return task.affinity.contains(core); };
  return search(preferred, kMaxCores, allowed).value_or(preferred);
}

unsigned idle_core(const Task& task, unsigned preferred, unsigned reach) {
  preferred = allowed_core(task, preferred);
  if (!task.movable) return preferred;
  auto free = [&](unsigned core) { return task.affinity.contains(core) && is_idle(core); };
  return search(preferred, reach, free).value_or(preferred);
}

Task* take_movable(unsigned from, unsigned to) {
  Queue& queue = queues.on(from);
  if (queue.movable.load(relaxed) == 0) return nullptr;
  auto tasks = queue.tasks.lock();
  for (Schedulable& task : *tasks) {
    if (!task.queued_as_movable || !task.affinity.contains(to)) continue;
    count_event(Event::kTaskMoved);
    return queue.remove(*tasks, &task);
  }
  return nullptr;
}

}  // namespace

void add(Task& task, Placement placement) {
  if (placement == Placement::kNext) return push(task, this_core(), true);
  bool stays = placement == Placement::kThisCore && queues->length.load(relaxed) == 0;
  push(task, stays ? allowed_core(task, this_core()) : idle_core(task, this_core(), kMaxCores));
}

void add_woken(Task& task) {
  unsigned last = task.core.load(relaxed);
  bool about_to_be_free = last == this_core() && current_task().exiting.load(relaxed);
  push(task, about_to_be_free ? allowed_core(task, last) : idle_core(task, last, kNeighbourhood));
}

Task* take() {
  Queue& queue = *queues;
  if (queue.length.load(relaxed) == 0) return nullptr;
  auto tasks = queue.tasks.lock();
  return queue.remove(*tasks, tasks->front());
}

Task* take_or_steal() {
  Task* task = take();
  auto steal = [&](unsigned core) { return (task = take_movable(core, this_core())) != nullptr; };
  Queue& queue = *queues;
  if (!task && !queue.idle.load(relaxed)) search(this_core(), kMaxCores, steal);
  if (task) return task;

  auto tasks = queue.tasks.lock();
  queue.idle.store(tasks->empty(), relaxed);
  return queue.remove(*tasks, tasks->front());
}

void balance() {
  Queue& queue = *queues;
  auto hand_over = [&](unsigned core) {
    if (Task* task = take_movable(this_core(), core)) push(*task, core);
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
