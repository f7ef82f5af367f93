// A sorted set whose links live in the elements, so that inserting cannot fail. Equal elements stay
// in order of arrival. All-zero bytes are an empty tree.
//
// It is a treap (Seidel and Aragon, 1996) in which an element's priority is a hash of its address,
// so operations take logarithmic time whatever the order of the keys.
#pragma once

#include "kernel/lib/base.hh"

template <class T>
struct TreeLink {
  T* parent = nullptr;
  T* left = nullptr;
  T* right = nullptr;
};

// kPrecedes(const T&, const T&) gives the order.
template <class T, TreeLink<T> T::* kLink, auto kPrecedes>
class Tree : Pinned {
 public:
  bool empty() const { return !root_; }
  T* front() const { return root_ ? leftmost(root_) : nullptr; }

  static T* after(T* item) {
    if (T* right = link(item).right) return leftmost(right);
    while (link(item).parent && link(link(item).parent).right == item) item = link(item).parent;
    return link(item).parent;
  }

  // The elements that pass the test must all precede those that fail it.
  T* last_that(auto test) const {
    T* found = nullptr;
    for (T* item = root_; item;) item = test(*item) ? link(found = item).right : link(item).left;
    return found;
  }

  void insert(T* item) {
    T* parent = nullptr;
    T** place = &root_;
    while (*place) {
      parent = *place;
      place = kPrecedes(*item, *parent) ? &link(parent).left : &link(parent).right;
    }
    link(item) = {parent};
    *place = item;
    while (link(item).parent && outranks(item, link(item).parent)) rotate_up(item);
  }

  void remove(T* item) {
    auto& [parent, left, right] = link(item);
    while (left && right) rotate_up(outranks(left, right) ? left : right);
    attach(place_of(item), parent, left ? left : right);
  }

 private:
  static TreeLink<T>& link(T* item) { return item->*kLink; }

  static bool outranks(const T* one, const T* other) {
    auto priority = [](const T* item) { return hash_word(reinterpret_cast<u64>(item), 32); };
    return priority(one) > priority(other);
  }

  static T* leftmost(T* item) {
    while (T* left = link(item).left) item = left;
    return item;
  }

  static void attach(T*& place, T* parent, T* item) {
    place = item;
    if (item) link(item).parent = parent;
  }

  // The pointer that leads to it.
  T*& place_of(T* item) {
    T* parent = link(item).parent;
    if (!parent) return root_;
    return link(parent).left == item ? link(parent).left : link(parent).right;
  }

  // It changes places with its parent.
  [[gnu::noinline]] void rotate_up(T* item) {
    T* parent = link(item).parent;
    T*& old_place = place_of(item);
    T*& inner = &old_place == &link(parent).left ? link(item).right : link(item).left;
    attach(place_of(parent), link(parent).parent, item);
    attach(old_place, parent, inner);
    attach(inner, item, parent);
  }

  T* root_ = nullptr;
};
