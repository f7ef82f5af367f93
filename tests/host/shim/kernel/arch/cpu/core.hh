// Stands in for the kernel's header of the same name: a core is a thread of the host.
#pragma once

#include "kernel/lib/base.hh"

inline constexpr unsigned kMaxCores = 8;

#define PER_CORE constinit

inline thread_local unsigned host_core;
inline unsigned running_cores = 1;

inline unsigned core_count() { return running_cores; }
inline unsigned this_core() { return host_core; }

template <class T>
class PerCore {
 public:
  T& operator*() { return on(this_core()); }
  T* operator->() { return &on(this_core()); }
  T& on(unsigned core) { return copies_[core]; }
  T get() const { return copies_[this_core()]; }
  void set(T value) { copies_[this_core()] = value; }
  void add(i64 delta) { copies_[this_core()] += delta; }

 private:
  std::array<T, kMaxCores> copies_{};
};

void relax();
