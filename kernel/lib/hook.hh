// How a layer calls those above it. It declares a list, and they add functions to it:
//
//   inline HookList<void()> shrinkers;               // in the lower layer's header
//   const Hook shrink_cache(shrinkers, [] { ... });  // at namespace scope, in a higher layer
//   shrinkers.call();
//
// Lists are filled before the kernel starts, in no particular order, and are only read afterwards.
#pragma once

#include "kernel/lib/result.hh"

template <class Function>
class Hook;

template <class Function>
class alignas(kCacheLine) HookList : Pinned {
 public:
  void call(auto&&... arguments) const {
    for (auto* hook = first_; hook; hook = hook->next_) hook->function_(arguments...);
  }
  // For functions that return a Result<>. It stops at the first that fails.
  Result<> try_call(auto&&... arguments) const {
    for (auto* hook = first_; hook; hook = hook->next_) TRY(hook->function_(arguments...));
    return {};
  }
  // For functions that return a bool. It stops at the first that says yes.
  bool any(auto&&... arguments) const {
    for (auto* hook = first_; hook; hook = hook->next_) {
      if (hook->function_(arguments...)) return true;
    }
    return false;
  }

 private:
  friend class Hook<Function>;
  const Hook<Function>* first_ = nullptr;
};

template <class Function>
class alignas(kCacheLine) Hook : Pinned {
 public:
  Hook(HookList<Function>& list, std::type_identity_t<Function>* function)
      : function_(function), next_(std::exchange(list.first_, this)) {}

 private:
  friend class HookList<Function>;
  Function* function_;
  const Hook* next_;
};
