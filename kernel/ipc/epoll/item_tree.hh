// Some of an epoll's items, in a digital search tree (Knuth, section 6.3): the low bits of a key
// spell the path to its item. It never needs memory or balancing, and its depth is at most 64.
// The lowest bits choose among a few roots, which fill the cache line.
//
// It can be searched without a lock, though the answer may then be wrong: see SeqGuarded.
#pragma once

#include "kernel/ipc/epoll/item.hh"

class ItemTree {
  using Link = std::atomic<EpollItem*>;

 public:
  // Where an item is, or would go.
  struct Found {
    EpollItem* item;
    const Link* link;
    u64 changes;
  };
  Found find(u64 key) const {
    const Link* link = &roots_[key % kRoots];
    for (u64 path = key / kRoots;; path >>= 1) {
      EpollItem* item = link->load(acquire);  // pairs with set()
      if (!item || item->key == key) return {item, link, changes_};
      link = &item->children[path & 1];
    }
  }
  // The next two need what still holds.
  bool still_holds(const Found& found) const { return found.changes == changes_; }

  void insert(const Found& found, EpollItem& item) { set(found, &item); }
  // Any leaf below the item can take its place.
  void erase(const Found& found) {
    Link* last = nullptr;
    EpollItem* leaf = found.item;
    for (Link* link; (link = first_of(leaf->children)); last = link) leaf = link->load(relaxed);
    if (!last) return set(found, nullptr);
    last->store(nullptr, relaxed);
    for (int side : {0, 1})
      leaf->children[side].store(found.item->children[side].load(relaxed), release);
    set(found, leaf);
  }

  Found any() {
    Link* link = first_of(roots_);
    return {link ? link->load(relaxed) : nullptr, link, changes_};
  }
  // The next in an order in which zero is the first key.
  EpollItem* after(u64 key) const {
    EpollItem *next = nullptr, *later = nullptr;
    auto consider = [&](EpollItem* item) {
      if (precedes(key, item->key) && (!next || precedes(item->key, next->key))) next = item;
    };
    auto consider_least = [&](EpollItem* item) {
      for (; item; item = item->children[item->children[0] ? 0 : 1]) consider(item);
    };
    u64 path = key / kRoots;
    for (EpollItem* item = roots_[key % kRoots]; item;
         item = item->children[path & 1], path >>= 1) {
      consider(item);
      if (!(path & 1) && item->children[1]) later = item->children[1];
    }
    consider_least(later);
    for (const Link& root : roots_) consider_least(root);
    return next;
  }

 private:
  static bool precedes(u64 a, u64 b) { return (a ^ b) & -(a ^ b) & b; }
  static Link* first_of(std::span<Link> links) {
    for (Link& link : links) {
      if (link.load(relaxed)) return &link;
    }
    return nullptr;
  }
  void set(const Found& found, EpollItem* item) {
    const_cast<Link*>(found.link)->store(item, release);
    changes_++;
  }

  static constexpr unsigned kRoots = 4;
  std::array<Link, kRoots> roots_{};
  u64 changes_ = 0;
};
