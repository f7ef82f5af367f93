#include "kernel/task/children.hh"

#include "kernel/sched/tick.hh"
#include "kernel/task/membership.hh"
#include "kernel/task/task.hh"

namespace {

void unlink_now(Process& child) {
  child.with_parent([&](Task& parent, Children& children) { children.detach(parent, child); });
  remove_member(child);
  child.unref();
}

// It comes first, so that a wait() which misses a child on the move knows to look further.
void note_parent(const Task& thread) {
  if (thread.tid != thread.process().pid()) thread.process().reports.note_later_parent();
}

struct alignas(kCacheLine) Reaped {
  void unlink_all() {
    while (count > 0) unlink_now(*children[--count]);
  }

  size_t count;
  std::array<Process*, 15> children;
};
PER_CORE PerCore<Reaped> to_unlink;

const Hook at_tick(tick_hooks, [] { to_unlink->unlink_all(); });
const Hook before_idling(tick_stop_hooks, [] { to_unlink->unlink_all(); });

}  // namespace

void Children::append(Task& parent, Process& child) {
  child.birth_order = births_++;
  child.parent_thread.store(&parent, release);
  if (list.empty()) parent.eldest_child.store(&child, release);
  list.push_back(&child);
}

void Children::remove(Task& parent, Process& child) {
  bool is_eldest = list.front() == &child;
  list.remove(&child);
  if (is_eldest) parent.eldest_child.store(static_cast<Process*>(list.front()), release);
}

void Children::add(Task& parent, Process& child) {
  note_parent(parent);
  child.ref();  // until it is unlinked
  append(parent, child);
}

void Children::hand_over(Task& parent, Process& child, Children& to, Task& new_parent) {
  note_parent(new_parent);
  auto move = [&] {
    remove(parent, child);
    to.append(new_parent, child);
    // Before its threads' wishes are read. Pairs with prctl.
    std::atomic_thread_fence(std::memory_order_seq_cst);
  };
  if (!child.report_queue) return move();
  if (&parent.process() == &new_parent.process()) return child.report_queue->reorder(child, move);
  child.report_queue->remove(child);
  move();
  (child.report_queue = &new_parent.process().reports.queue_here())->add(child);
}

void Children::detach(Task& parent, Process& child) {
  if (child.report_queue) child.report_queue->remove(child);
  remove(parent, child);
  child.parent_thread.store(nullptr, release);
}

void reap(Process& zombie) {
  zombie.life.store(Process::Life::kReaped, release);
  zombie.charge = {};
  zombie.id.release();
}

void unlink_reaped(Process& child) {
  if (child.home_core == this_core() && child.parent_thread.load(relaxed) == &current_task())
    return unlink_now(child);
  Reaped& waiting = *to_unlink;
  waiting.children[waiting.count++] = &child;
  if (waiting.count == waiting.children.size()) waiting.unlink_all();
}
