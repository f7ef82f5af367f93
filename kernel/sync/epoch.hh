// The epoch clock, which serves both RCU and Refcache.
//
// A core passes an epoch only at a safe point: on its way back to user mode, in a sleep or yield
// point, or when idle. So between safe points, nothing that it found through a shared pointer is
// freed, and a system call can borrow files, inodes and directory entries with a plain load.
//
// Retiring writes the object and this core's own list. The clock is written once a tick.
#pragma once

#include "kernel/arch/cpu/core.hh"

// An object that lock-free readers may still be using after it is unlinked.
class Retirable : Pinned {
 public:
  // Calls reclaim() on this core, at a safe point, once every core has passed one and has flushed
  // its Refcache deltas.
  void retire();

 protected:
  virtual ~Retirable() = default;
  // It may take spin locks and retire more, but must not sleep.
  virtual void reclaim() { delete this; }

 private:
  friend class RetiredList;
  Retirable* next_retired_ = nullptr;
};

// These are for the scheduler, which calls them at safe points.
namespace epoch {
// Advances the clock if it can, and finds what has become due.
void report_safe_point();
// Reclaims a few hundred of those objects. Returns whether it left any.
bool reclaim_batch();
// Both, to the end.
inline void pass() {
  for (report_safe_point(); reclaim_batch();) continue;
}
// Whether anything that this core retired still waits.
bool has_backlog();
// An idle core leaves, so that it holds nobody up. This fails while the core has a backlog.
bool try_leave();
void join();
// Whether the clock is waiting for that core.
bool awaits(unsigned core);

// The cores that have joined. A core stays for at least a tick, so this is seldom written.
struct alignas(kCacheLine) Quorum {
  std::atomic<unsigned> size;
  std::array<std::atomic<u64>, (kMaxCores + 63) / 64> members;
};
extern Quorum quorum;
// Acquire: pairs with try_leave(), so that what an absent core flushed is visible.
inline unsigned quorum_size() { return quorum.size.load(acquire); }
inline u64 quorum_members(unsigned word) { return quorum.members[word].load(acquire); }

// What is unlinked now is out of every core's hands when now() has grown by kGrace.
u64 now();
inline constexpr u64 kGrace = 2;

// Counts this core's safe points, in checked builds.
extern PerCore<u64> safe_points;
inline u64 stamp() { return safe_points.get() * kMaxCores + this_core(); }
}  // namespace epoch

// An uncounted pointer that is good until this core's next safe point. Checked builds panic if it
// is used later. To keep the object across a sleep, take a Ref.
template <class T>
class Borrowed {
 public:
  constexpr Borrowed() = default;
  Borrowed(T* object) : object_(object) {}
  template <std::derived_from<T> U>
  Borrowed(Borrowed<U> other) : object_(other.get()) {}

  T* get() const { return object_ ? operator->() : nullptr; }
  T* operator->() const {
#ifdef ABEL_CHECKED
    if (stamp_ != epoch::stamp()) panic("a borrowed pointer outlived a safe point");
#endif
    return object_;
  }
  T& operator*() const { return *operator->(); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
#ifdef ABEL_CHECKED
  u64 stamp_ = epoch::stamp();
#endif
};
