// The threads of one process, which come and go on different cores without meeting.
//
// A process with more than one thread has a shard for each core, under a big-reader lock. Making
// or ending a thread locks only this core's shard. lock() holds all the shards still, by reading
// their locks until each is free.
//
// A thread is listed in the shard of the core that made it. If it ends on another core it is only
// marked, and is unlinked when it is reclaimed. One thread, the anchor, leaves under the whole lock
// and names its successor, so a thread that leaves under a shard's lock is never the last.
//
// The shards also count the threads' references to what they have in common with the first thread.
// A bias keeps the true counts from zero meanwhile, as with Linux's percpu_ref.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/lib/list.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sched/resource_usage.hh"
#include "kernel/sched/run_clock.hh"
#include "kernel/sync/refcache.hh"
#include "kernel/sync/spinlock.hh"

class AddressSpace;
class FdTable;
class FsContext;
class Process;
class Task;
struct ThreadShard;

inline constexpr size_t kCommonObjects = 4;

// A thread, as its process sees it. Task, in task.hh, is the whole of it.
struct alignas(kCacheLine) ThreadLink {
  ListLink<ThreadLink> sibling;
  ThreadShard* shard = nullptr;  // that lists it
  bool has_left = false;
};

// Its counts wrap, and only their sums over all shards mean anything.
struct alignas(kCacheLine) ThreadShard {
  SpinLock lock;
  u32 count = 0;
  std::array<u32, kCommonObjects> references{};
  List<ThreadLink, &ThreadLink::sibling> list;
  ResourceUsage past;
};

// The first thread comes first, and the others in no particular order.
class LiveThreads {
 public:
  class Iterator {
   public:
    Iterator(ThreadLink* thread, std::span<ThreadShard> rest) : thread_(thread), rest_(rest) {
      settle();
    }
    ThreadLink& operator*() const { return *thread_; }
    void operator++() { thread_ = thread_->sibling.next, settle(); }
    bool operator==(std::default_sentinel_t) const { return !thread_; }

   private:
    void settle() {
      for (;; thread_ = rest_.front().list.front(), rest_ = rest_.subspan(1)) {
        while (thread_ && thread_->has_left) thread_ = thread_->sibling.next;
        if (thread_ || rest_.empty()) return;
      }
    }

    ThreadLink* thread_;
    std::span<ThreadShard> rest_;
  };
  Iterator begin() const { return {first_, shards_}; }
  static std::default_sentinel_t end() { return {}; }
  // The first thread while it lives, and null only when all have left.
  ThreadLink* anchor() const { return anchor_; }

 private:
  friend class ThreadSet;
  ThreadLink *first_ = nullptr, *anchor_ = nullptr;
  HeapArray<ThreadShard> shards_;
};

// The times that programs have been told, of a thread or a process. They are never told less.
class ReportedTimes {
 public:
  // A thread that is read as it leaves its core may seem to have run a little longer than it has.
  void steady(ResourceUsage& usage) {
    usage.run_time = run_time_ = std::max(run_time_, usage.run_time);
  }
  // Also divides the exact run time in the proportion that the ticks found.
  void scale(ResourceUsage& usage);

 private:
  Nanoseconds run_time_ = 0, user_time_ = 0, system_time_ = 0;
};

class ThreadSet : Pinned {
 public:
  class Threads {
   public:
    // Of all threads, past and present. The first has only the times, and visits no thread.
    ResourceUsage times() const;
    ResourceUsage sum() const;

    LiveThreads live;
    unsigned count = 0;
    std::optional<int> exit_status;  // set once the whole process is on its way out
    Task* exec_thread = nullptr;     // the thread whose execve is ending the others
    ReportedTimes reported;
    Nanoseconds next_sum = 0;     // before this, no tick adds up the threads' times
    ResourceUsage past_children;  // those that ended threads had reaped

   private:
    friend class ThreadSet;
    ResourceUsage past_;
    HeapArray<TimesOnCore> times_;
  };

  class [[nodiscard]] Guard {
   public:
    [[gnu::always_inline]] explicit Guard(ThreadSet& set) : holding_(set.lock_), set_(set) {
      if (set.is_sharded()) set.await_shards();
    }
    Threads* operator->() const { return &set_.threads_; }
    Threads& operator*() const { return set_.threads_; }
    // The thread's usage joins the total.
    void remove(Task& thread) const { set_.remove(thread); }

   private:
    Holding<SpinLock> holding_;
    ThreadSet& set_;
  };
  [[gnu::always_inline]] Guard lock() { return Guard(*this); }

  // Before the process is published.
  void add_first(ThreadLink& thread) {
    threads_.live.first_ = threads_.live.anchor_ = &thread;
    threads_.count = 1;
  }
  // Before a thread makes another.
  Result<> prepare_for(Task& creator);
  // These call publish() or withdraw() under the lock. The first fails if the process is ending.
  // The second fails if the thread must take the whole lock instead, or if withdraw() does.
  bool add(Task& thread, auto publish);
  bool try_remove(Task& thread, auto withdraw);
  // When a thread that has left is reclaimed, and is still listed.
  void forget(ThreadLink& thread);

  // Calls visit(Task&), under the lock, for each thread that lives throughout, with safe points in
  // between. The caller keeps the process alive.
  void for_each_slowly(void (*visit)(Task&));

  // Returns whether test(ThreadLink&) holds for some thread. It usually writes nothing. It may miss
  // a thread that has just begun, and see one twice or one that has just left.
  bool find(auto test);

  // For the references that the threads hold.
  template <class T>
  Ref<T> share(T& object) {
    bool is_counted = is_sharded() && count_here(index_of(&object), &object, +1);
    return is_counted ? Ref<T>::adopt(&object) : Ref<T>(object);
  }
  template <class T>
  void release(Ref<T> object) {
    if (is_sharded() && object && count_here(index_of(object.get()), object.get(), -1))
      static_cast<void>(object.leak());
  }
  // Makes their counts exact. A thread calls this before it asks whether a reference is unique or
  // replaces one, and the first thread also before it releases its own.
  void settle_references() {
    if (is_sharded()) gather_references();
  }

 private:
  using Common = std::array<Refcounted*, kCommonObjects>;
  static size_t index_of(const Process*) { return 0; }
  static size_t index_of(const AddressSpace*) { return 1; }
  static size_t index_of(const FdTable*) { return 2; }
  static size_t index_of(const FsContext*) { return 3; }

  // It changes only while there is one thread.
  bool is_sharded() const { return threads_.live.shards_.data(); }
  ThreadShard& own_shard() const { return threads_.live.shards_[this_core()]; }
  auto with_lock_of(ThreadShard& shard, auto act);
  void take_turn_at(ThreadShard& shard);
  void await_shards();
  Result<> make_shards(Task& first);
  bool must_lock_whole(const Task& thread) const;
  void link(Task& thread, ThreadShard& shard);
  void leave(Task& thread, ThreadShard& shard);
  void remove(Task& thread);
  bool count_here(size_t index, const Refcounted* object, int change);
  void gather_references();

  SpinLock lock_;
  u32 count_in_shards_ = 0;  // when they were last added up
  std::atomic<u32> slow_walks_begun_ = 0, slow_walks_ended_ = 0;
  Threads threads_;
  Common common_{};  // what the shards count references to, or nulls
};

// Of this and lock(), each writes its own lock and then reads the other's, so one of them waits.
// Taking a spin lock is a locked instruction, which keeps the two in that order.
auto ThreadSet::with_lock_of(ThreadShard& shard, auto act) {
  shard.lock.lock();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (lock_.held()) [[unlikely]]
    take_turn_at(shard);
  std::atomic_thread_fence(acquire);  // pairs with the unlocking of the whole
  AtExit unlock([&] { shard.lock.unlock(); });
  return act();
}

// A thread that is unlinked keeps its link to the rest, and is freed a grace period later. Not so
// the place of a slow walk, so each link is followed only if no such walk can have made it.
bool ThreadSet::find(auto test) {
  LiveThreads& live = threads_.live;
  if (ThreadLink* first = std::atomic_ref(live.first_).load(acquire); first && test(*first))
    return true;
  if (!is_sharded()) return false;
  u32 walks = slow_walks_ended_.load();
  for (ThreadShard& shard : std::span(live.shards_.data(), core_count())) {
    for (ThreadLink* thread = shard.list.front(); thread; thread = thread->sibling.next) {
      std::atomic_thread_fence(acquire);  // pairs with the taking of the lock that guards the link
      if (slow_walks_begun_.load() != walks) [[unlikely]] {
        Guard guard(*this);
        for (ThreadLink& each : live) {
          if (test(each)) return true;
        }
        return false;
      }
      if (!thread->has_left && test(*thread)) return true;
    }
  }
  return false;
}

bool ThreadSet::add(Task& thread, auto publish) {
  ThreadShard& shard = own_shard();
  return with_lock_of(shard, [&] {
    if (threads_.exit_status || threads_.exec_thread) return false;
    link(thread, shard);
    publish();
    return true;
  });
}

bool ThreadSet::try_remove(Task& thread, auto withdraw) {
  if (!is_sharded()) return false;
  ThreadShard& shard = own_shard();
  return with_lock_of(shard, [&] {
    if (must_lock_whole(thread) || !withdraw()) return false;
    leave(thread, shard);
    return true;
  });
}
