// A doubly linked list whose links live in the elements, so that inserting cannot fail.
// All-zero bytes are an empty list.
#pragma once

#include "kernel/lib/base.hh"

template <class T>
struct ListLink {
  T* next = nullptr;
  T* previous = nullptr;
};

template <class T, ListLink<T> T::* kLink>
class List : Pinned {
 public:
  bool empty() const { return !first_; }
  T* front() const { return first_; }
  T* back() const { return last_; }
  static T* after(const T* item) { return (item->*kLink).next; }

  void push_front(T* item) { link(nullptr, item, first_); }
  void push_back(T* item) { link(last_, item, nullptr); }

  // A null position is the end.
  void insert_before(T* position, T* item) {
    link(position ? (position->*kLink).previous : last_, item, position);
  }

  void remove(T* item) {
    auto [next, previous] = item->*kLink;
    (previous ? (previous->*kLink).next : first_) = next;
    (next ? (next->*kLink).previous : last_) = previous;
  }

  // Moves the other list's elements to the back of this one.
  void take_all_from(List& other) {
    if (other.empty()) return;
    (other.first_->*kLink).previous = last_;
    (last_ ? (last_->*kLink).next : first_) = std::exchange(other.first_, nullptr);
    last_ = std::exchange(other.last_, nullptr);
  }

  T* pop_front() {
    T* item = first_;
    if (item) remove(item);
    return item;
  }

  // A loop may remove the element that it stands on.
  class Iterator {
   public:
    explicit Iterator(T* item) : item_(item), next_(item ? after(item) : nullptr) {}
    T& operator*() const { return *item_; }
    void operator++() { *this = Iterator(next_); }
    bool operator==(const Iterator& other) const { return item_ == other.item_; }

   private:
    T* item_;
    T* next_;
  };
  Iterator begin() const { return Iterator(first_); }
  Iterator end() const { return Iterator(nullptr); }

 private:
  void link(T* previous, T* item, T* next) {
    item->*kLink = {next, previous};
    (previous ? (previous->*kLink).next : first_) = item;
    (next ? (next->*kLink).previous : last_) = item;
  }

  T* first_ = nullptr;
  T* last_ = nullptr;
};
