// A counted pointer that one thread changes, while other cores may borrow what it points to.
#pragma once

#include "kernel/sync/refcache.hh"

template <class T>
class RcuRef : Pinned {
 public:
  ~RcuRef() { Ref<T>::adopt(object_); }

  // For any core. Acquire: pairs with exchange().
  Borrowed<T> borrow() const { return std::atomic_ref(object_).load(acquire); }

  // The rest are for the one thread.
  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  Ref<T> copy() const { return Ref<T>(*object_); }

  Ref<T> exchange(Ref<T> next) {
    T* old = object_;
    std::atomic_ref(object_).store(next.leak(), release);
    return Ref<T>::adopt(old);
  }
  RcuRef& operator=(Ref<T> next) {
    exchange(std::move(next));
    return *this;
  }

 private:
  mutable T* object_ = nullptr;
};
