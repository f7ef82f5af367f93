#include "kernel/task/reports.hh"

#include "kernel/task/task.hh"

ChildLink::Seniority ChildLink::seniority() const {
  return {static_cast<const Process*>(this)->parent_thread.load(relaxed)->start_time, birth_order};
}

void ReportQueue::add(ChildLink& child) {
  auto children = children_.lock();
  children->insert(&child);
  occupied_.store(true, relaxed);
}

void ReportQueue::remove(ChildLink& child) {
  auto children = children_.lock();
  children->remove(&child);
  occupied_.store(!children->empty(), relaxed);
}

Result<> Reports::prepare_for_threads() {
  queues_ = TRY(HeapArray<ReportQueue>::create(core_count()));
  per_core_.store(queues_.data(), release);
  return {};
}

void Reports::note_later_parent() {
  std::atomic<bool>& flag = queue_here().has_later_parents_;
  if (!flag.load(relaxed)) flag.store(true);
}

bool Reports::has_later_parents() const {
  return std::ranges::any_of(queues_, [](auto& queue) { return queue.has_later_parents_.load(); });
}
