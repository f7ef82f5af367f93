// Data under a spin lock that can also be read without writing anything, as with a sequence lock.
//
//   int count = guarded.read([](const State& state) { return state.count; });
//   guarded.lock()->count++;
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/sync/spinlock.hh"

template <class T>
class SeqGuarded {
 public:
  class [[nodiscard]] Guard {
   public:
    [[gnu::always_inline]] explicit Guard(SeqGuarded& guarded)
        : holding_(guarded.lock_), guarded_(guarded) {}
    ~Guard() { guarded_.version_.store(guarded_.version_.load(relaxed) + 1, release); }
    T* operator->() const { return &guarded_.value_; }
    T& operator*() const { return guarded_.value_; }

   private:
    Holding<SpinLock> holding_;
    SeqGuarded& guarded_;
  };

  [[gnu::always_inline]] Guard lock() { return Guard(*this); }
  // For data that no other core can reach yet, or that no longer changes.
  T& unshared() { return value_; }
  void await_writer() const {
    while (lock_.held()) relax();
    std::atomic_thread_fence(acquire);  // pairs with releasing the lock
  }

  // Returns look(const T&). That may see a change half made, and is then called again under the
  // lock. So whatever the data points to is freed by retiring.
  [[gnu::always_inline]] auto read(auto look) {
    u64 version = version_.load(acquire);  // pairs with ~Guard()
    auto seen = look(std::as_const(value_));
    std::atomic_thread_fence(acquire);  // pairs with taking the lock
    bool is_changing = lock_.held();
    std::atomic_thread_fence(acquire);  // pairs with releasing it
    if (is_changing || version_.load(relaxed) != version) [[unlikely]]
      return read_locked(look);
    return seen;
  }

  // Calls change(T&) under the lock if wants(const T&) is true there. If it is false to begin with,
  // nothing is written.
  [[gnu::always_inline]] void change_if(auto wants, auto change) {
    u64 version = version_.load(acquire);  // pairs with ~Guard()
    if (!read(wants)) return;
    Guard value = lock();
    if (version_.load(relaxed) == version || wants(std::as_const(*value))) change(*value);
  }
  // For a guess that the caller checks in some other way.
  const T& unchecked() const { return value_; }

 private:
  [[gnu::noinline]] auto read_locked(auto look) {
    Holding holding(lock_);
    return look(std::as_const(value_));
  }

  SpinLock lock_;
  std::atomic<u64> version_ = 0;
  T value_{};
};
