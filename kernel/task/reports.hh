// The children of one process that have something for wait() to collect.
//
// A process with threads has a queue for each core, which a child joins on the core where it stops
// or ends. So children end, and are waited for by name, without meeting. Waiting for any child
// reads a line of every core's.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/lib/list.hh"
#include "kernel/lib/tree.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/rcu_ref.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

class Task;

// A process, as its parent sees it. Its siblings write this line as they come and go.
struct alignas(kCacheLine) ChildLink {
  // A thread's children are together, with the oldest first. An orphan is as old as its adoption.
  using Seniority = std::pair<Nanoseconds, u64>;
  Seniority seniority() const;
  static bool is_senior(const ChildLink& one, const ChildLink& other) {
    return one.seniority() < other.seniority();
  }

  ListLink<ChildLink> sibling, member;  // of its parent thread, and of its group
  TreeLink<ChildLink> report_link;
  u64 birth_order = 0;
};

class alignas(kCacheLine) ReportQueue {
 public:
  void add(ChildLink& child);
  void remove(ChildLink& child);
  // For a change that affects the child's seniority. No search misses it meanwhile.
  void reorder(ChildLink& child, auto change) {
    auto children = children_.lock();
    children->remove(&child);
    change();
    children->insert(&child);
  }

 private:
  friend class Reports;
  using Children = Tree<ChildLink, &ChildLink::report_link, ChildLink::is_senior>;

  Guarded<Children> children_;
  std::atomic<bool> occupied_ = false;
  std::atomic<bool> has_later_parents_ = false;
};

class Reports {
 public:
  Result<> prepare_for_threads();
  // Acquire: pairs with prepare_for_threads().
  ReportQueue& queue_here() {
    ReportQueue* queues = per_core_.load(acquire);
    return queues ? queues[this_core()] : sole_;
  }

  // The most senior child that is `wanted`, borrowed. Children of the thread that began at
  // `own_start` come before all others. Null if there is none.
  ChildLink* find(Nanoseconds own_start, auto wanted);

  // Whether any thread but the first has ever had a child.
  void note_later_parent();
  bool has_later_parents() const;

 private:
  ReportQueue sole_;
  alignas(kCacheLine) std::atomic<ReportQueue*> per_core_ = nullptr;
  HeapArray<ReportQueue> queues_;

 public:
  // The Tracer of kernel/ptrace, once the process has traced. Every wait reads this line.
  RcuRef<Refcounted> tracer;
};

ChildLink* Reports::find(Nanoseconds own_start, auto wanted) {
  ChildLink* best = nullptr;
  std::pair<bool, ChildLink::Seniority> best_rank;
  auto search = [&](ReportQueue& queue) {
    if (!queue.occupied_.load()) return;  // pairs with the fence of a wake-up, after add()
    auto children = queue.children_.lock();
    auto is_own = [&](ChildLink& child) { return child.seniority().first == own_start; };
    ChildLink* before =
        children->last_that([&](ChildLink& child) { return child.seniority().first < own_start; });
    ChildLink* child = before ? children->after(before) : nullptr;
    while (child && is_own(*child) && !wanted(*child)) child = children->after(child);
    if (!child || !is_own(*child)) {
      for (child = children->front(); child && !wanted(*child);) child = children->after(child);
    }
    if (!child) return;
    if (std::pair rank(!is_own(*child), child->seniority()); !best || rank < best_rank)
      best = child, best_rank = rank;
  };
  search(sole_);
  for (ReportQueue& queue : queues_) search(queue);
  return best;
}
