// A search tree, or an interval tree, that can be read without a lock. Its links live in the
// elements. It is a treap (Seidel and Aragon, 1996), in which an element's priority is a hash of
// its address.
//
// Every link leads to a lower priority, even in the middle of a change. So a search that takes no
// lock always ends, though it may give a wrong answer: see SeqGuarded.
//
//   struct Job { u64 due; RcuTreeLink<Job> link; };
//   RcuTree<Job, &Job::link, &Job::due> jobs;
#pragma once

#include <functional>

#include "kernel/lib/base.hh"

template <class T>
struct RcuTreeLink {
  std::atomic<T*> left = nullptr, right = nullptr;
};

// For elements that have a `start` and an `end`, and whose keys begin with the start.
template <class T>
struct IntervalLink : RcuTreeLink<T> {
  std::atomic<u64> reach = 0;  // the highest end in the subtree
};

// kKey gives each element a different key, which does not change while it is in the tree.
template <class T, auto kLink, auto kKey>
class RcuTree : Pinned {
 public:
  T* any() const { return follow(root_); }
  bool empty() const { return !any(); }

  void insert(T* item) { set(root_, empty() ? attach(nullptr, item, nullptr) : with(any(), item)); }
  void remove(T* item) { set(root_, without(any(), item)); }

  // The first whose key is at least this.
  T* lower_bound(const auto& key) const {
    T* found = nullptr;
    for (T* node = any(); node;) node = key_of(node) < key ? right(node) : left(found = node);
    return found;
  }

  // The first that overlaps a range and is accepted. is_early() passes over a prefix of the tree.
  T* first_overlapping(u64 start, u64 end, auto accept, auto is_early) const {
    return empty() ? nullptr : search(any(), start, end, accept, is_early);
  }
  T* first_overlapping(u64 start, u64 end, auto accept) const {
    return first_overlapping(start, end, accept, [](const T&) { return false; });
  }

  T* first_overlapping(u64 start, u64 end) const {
    return first_overlapping(start, end, [](const T&) { return true; });
  }
  // The highest end of those that start below a place, or zero.
  u64 reach_before(u64 place) const {
    u64 highest = 0;
    for (T* node = any(); node; node = node->start < place ? right(node) : left(node)) {
      if (node->start < place) highest = std::max({highest, reach(left(node)), node->end});
    }
    return highest;
  }

 private:
  static constexpr bool kHasIntervals = requires(T item) { (item.*kLink).reach; };

  static T* follow(const std::atomic<T*>& link) { return link.load(acquire); }  // pairs with set()
  static void set(std::atomic<T*>& link, T* node) { link.store(node, release); }
  static T* left(T* node) { return follow((node->*kLink).left); }
  static T* right(T* node) { return follow((node->*kLink).right); }
  static u64 reach(T* node) { return node ? (node->*kLink).reach.load(relaxed) : 0; }
  static auto key_of(const T* node) { return std::invoke(kKey, *node); }
  static u64 priority(const T* node) {
    u64 mixed = hash_word(reinterpret_cast<u64>(node), 64);
    return hash_word(mixed ^ mixed >> 32, 64);
  }

  // This and the next four return the roots of the subtrees that they make.
  static T* attach(T* low, T* node, T* high) {
    auto& link = node->*kLink;
    set(link.left, low), set(link.right, high);
    if constexpr (kHasIntervals)
      link.reach.store(std::max({reach(low), node->end, reach(high)}), relaxed);
    return node;
  }
  static std::pair<T*, T*> split(T* node, const T* at) {
    if (!node) return {};
    if (key_of(node) < key_of(at)) {
      auto [low, high] = split(right(node), at);
      return {attach(left(node), node, low), high};
    }
    auto [low, high] = split(left(node), at);
    return {low, attach(high, node, right(node))};
  }
  static T* join(T* low, T* high) {
    if (!low || !high) return low ? low : high;
    if (priority(low) > priority(high)) return attach(left(low), low, join(right(low), high));
    return attach(join(low, left(high)), high, right(high));
  }
  [[gnu::noinline]] static T* with(T* node, T* item) {
    if (!node) return attach(nullptr, item, nullptr);
    if (priority(item) > priority(node)) {
      auto [low, high] = split(node, item);
      return attach(low, item, high);
    }
    if (key_of(item) < key_of(node)) return attach(with(left(node), item), node, right(node));
    return attach(left(node), node, with(right(node), item));
  }
  [[gnu::noinline]] static T* without(T* node, T* item) {
    if (node == item) return join(left(node), right(node));
    if (key_of(item) < key_of(node)) return attach(without(left(node), item), node, right(node));
    return attach(left(node), node, without(right(node), item));
  }

  [[gnu::noinline]] static T* search(T* node, u64 start, u64 end, auto& accept, auto& is_early) {
    for (; reach(node) > start; node = right(node)) {
      if (is_early(*node)) continue;
      if (T* found = search(left(node), start, end, accept, is_early)) return found;
      if (node->start >= end) break;
      if (node->end > start && accept(*node)) return node;
    }
    return nullptr;
  }

  std::atomic<T*> root_ = nullptr;
};
