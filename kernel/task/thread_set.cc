#include "kernel/task/thread_set.hh"

#include "kernel/sched/pacer.hh"
#include "kernel/task/task.hh"

namespace {

// More than the references that threads can have.
constexpr i64 kBias = i64{1} << 30;

void unlink(ThreadLink& thread) { std::exchange(thread.shard, nullptr)->list.remove(&thread); }

}  // namespace

void ReportedTimes::scale(ResourceUsage& usage) {
  steady(usage);
  if (usage.system_time > 0) {
    Nanoseconds sampled = usage.user_time + usage.system_time;
    auto share = static_cast<Nanoseconds>(__int128{run_time_} * usage.system_time / sampled);
    system_time_ = std::clamp(share, system_time_, run_time_ - user_time_);
  }
  usage.system_time = system_time_;
  usage.user_time = user_time_ = run_time_ - system_time_;
}

ResourceUsage ThreadSet::Threads::times() const {
  if (!times_.data()) return sum();
  ResourceUsage total;
  for (const TimesOnCore& core : times_) {
    total.run_time += core.run_clock.read();
    total.user_time += core.user_time;
    total.system_time += core.system_time;
  }
  return total;
}

ResourceUsage ThreadSet::Threads::sum() const {
  if (!times_.data()) return live.first_ ? static_cast<Task*>(live.first_)->usage_now() : past_;
  ResourceUsage total = past_, exact = times();
  for (const ThreadShard& shard : live.shards_) total += shard.past;
  for (ThreadLink& thread : live) total += static_cast<Task&>(thread).usage;
  total.run_time = exact.run_time;
  total.user_time = exact.user_time;
  total.system_time = exact.system_time;
  return total;
}

// Whoever has the whole lock next will wait for the shard's.
[[gnu::noinline, gnu::cold]] void ThreadSet::take_turn_at(ThreadShard& shard) {
  shard.lock.unlock();
  Holding whole(lock_);
  shard.lock.lock();
}

[[gnu::noinline]] void ThreadSet::await_shards() {
  std::atomic_signal_fence(std::memory_order_seq_cst);  // see with_lock_of()
  u32 count = 0;
  for (const ThreadShard& shard : threads_.live.shards_) {
    while (shard.lock.held()) relax();
    std::atomic_thread_fence(acquire);  // pairs with the unlocking of the shard
    count += shard.count;
  }
  threads_.count += count - std::exchange(count_in_shards_, count);
}

[[gnu::noinline]] Result<> ThreadSet::make_shards(Task& first) {
  auto shards = TRY(HeapArray<ThreadShard>::create(core_count()));
  auto times = TRY(HeapArray<TimesOnCore>::create(core_count()));
  TRY(first.process().reports.prepare_for_threads());
  TimesOnCore& here = times[this_core()];
  here.run_clock.follow(first.run_clock);
  here.user_time = first.usage.user_time;
  here.system_time = first.usage.system_time;
  first.process_times = times.data();

  Holding holding(lock_);
  threads_.live.shards_ = std::move(shards);
  threads_.times_ = std::move(times);
  return {};
}

// Only the first thread chooses what is common, so it may look without the lock. If another has
// just settled the references, the next thread does without.
Result<> ThreadSet::prepare_for(Task& creator) {
  if (!is_sharded()) TRY(make_shards(creator));
  if (creator.tid != creator.process().pid() || std::atomic_ref(common_[0]).load(relaxed))
    return {};
  Guard guard(*this);
  common_ = {&creator.process(), &creator.space(), &creator.fds(), &creator.fs()};
  for (Refcounted* object : common_) object->ref(kBias);
  return {};
}

[[gnu::noinline]] bool ThreadSet::count_here(size_t index, const Refcounted* object, int change) {
  ThreadShard& shard = own_shard();
  return with_lock_of(shard, [&] {
    if (common_[index] != object) return false;
    shard.references[index] += change;
    return true;
  });
}

[[gnu::noinline]] void ThreadSet::gather_references() {
  Common objects;
  std::array<u32, kCommonObjects> sums{};
  {
    Guard guard(*this);
    if (!common_[0]) return;
    objects = std::exchange(common_, {});
    for (ThreadShard& shard : threads_.live.shards_) {
      for (size_t index = 0; index < sums.size(); index++)
        sums[index] += std::exchange(shard.references[index], 0);
    }
    for (size_t index = 0; index < sums.size(); index++)
      objects[index]->ref(static_cast<i32>(sums[index]));
  }
  for (Refcounted* object : objects) object->unref(kBias);  // one may expire, so with no lock held
}

bool ThreadSet::must_lock_whole(const Task& thread) const {
  return &thread == threads_.live.anchor_ || threads_.exec_thread;
}

void ThreadSet::link(Task& thread, ThreadShard& shard) {
  thread.process_times = threads_.times_.data();
  thread.shard = &shard;
  shard.list.push_back(&thread);
  shard.count++;
}

void ThreadSet::leave(Task& thread, ThreadShard& shard) {
  thread.has_left = true;
  if (thread.shard == &shard) unlink(thread);
  shard.past += thread.usage;
  shard.count--;
}

void ThreadSet::remove(Task& thread) {
  LiveThreads& live = threads_.live;
  thread.has_left = true;
  if (thread.shard) unlink(thread);
  is_sharded() ? threads_.past_ += thread.usage : threads_.past_ = thread.usage_now();
  threads_.count--;
  if (&thread == live.first_) live.first_ = nullptr;
  if (&thread == live.anchor_) live.anchor_ = threads_.count > 0 ? &*live.begin() : nullptr;
}

void ThreadSet::forget(ThreadLink& thread) {
  with_lock_of(*thread.shard, [&] { unlink(thread); });
}

// A link that has "left" keeps the place in a list while the lock is free.
void ThreadSet::for_each_slowly(void (*visit)(Task&)) {
  constexpr unsigned kThreadsInOneStep = paced(128);
  ThreadLink place = {.has_left = true};
  slow_walks_begun_++;
  AtExit finish([&] { slow_walks_ended_++; });
  for (size_t index = 0;; yield_point()) {
    Guard guard(*this);
    LiveThreads& live = threads_.live;
    if (!place.shard && live.first_) visit(static_cast<Task&>(*live.first_));
    for (unsigned steps = 0; steps < kThreadsInOneStep;) {
      if (index == live.shards_.size()) return;
      ThreadShard& shard = live.shards_[index];
      ThreadLink* thread = place.shard ? place.sibling.next : shard.list.front();
      if (place.shard) unlink(place);
      for (; thread && steps < kThreadsInOneStep; thread = thread->sibling.next, steps++) {
        if (!thread->has_left) visit(static_cast<Task&>(*thread));
      }
      if (steps < kThreadsInOneStep) {
        index++;
      } else {
        place.shard = &shard;
        shard.list.insert_before(thread, &place);
      }
    }
  }
}
