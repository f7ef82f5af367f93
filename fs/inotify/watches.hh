// Watches. Each joins one inotify instance to one inode, and both list it.
//
// There is no table of all watches, so those on different inodes, of different instances, share no
// line. A watch is made and removed with both its locks held, and is freed by retiring.
//
// Lock order: a WatchList, a Watcher, its EventQueue.
#pragma once

#include "fs/inotify/event_queue.hh"
#include "kernel/lib/tree.hh"

class Watcher;
class WatchList;

struct Watch final : Retirable, SlabAllocated<Watch> {
  Watch(Watcher& watcher, WatchList& list, u32 mask);
  ~Watch() override;
  static bool precedes(const Watch& one, const Watch& other) { return one.number < other.number; }

  const Ref<Watcher> watcher;
  WatchList& list;
  int number = 0;
  std::atomic<u32> mask;  // events, IN_ONESHOT and IN_EXCL_UNLINK; changed under the list's lock
  bool is_removed = false;
  ListLink<Watch> on_inode;
  TreeLink<Watch> by_number;
};

// An inotify instance. It outlives its file while a worker removes many watches.
class Watcher final : public Refcounted, public SlabAllocated<Watcher> {
 public:
  explicit Watcher(Ref<UserAccount> account);

  // As inotify_add_watch, once the inode has been found. It has safe points, and the caller has
  // references to both.
  Result<int> add(Inode& inode, u32 request);
  Result<> remove(int number);
  void remove_all();

  void set_next_number(int number) { watches_.lock()->next_number = number; }
  // For /proc/PID/fdinfo. It has safe points.
  void print(TextSink& text);

  UserAccount& account() const { return *account_; }

  EventQueue queue;

 private:
  friend class WatchList;
  struct Watches {
    Watch* at_or_before(int number) const {
      return tree.last_that([number](const Watch& watch) { return watch.number <= number; });
    }
    Watch* find(int number) const {
      Watch* watch = at_or_before(number);
      return watch && watch->number == number ? watch : nullptr;
    }

    Tree<Watch, &Watch::by_number, Watch::precedes> tree;
    int next_number = 1;
  };

  // Gives the watch its number. ENOSPC if the user has too many.
  Result<> enter(Watch& watch);
  void forget(Watch& watch);

  const Ref<UserAccount> account_;
  Guarded<Watches> watches_;
};

// The watches on one inode.
class WatchList final : public Audience, public SlabAllocated<WatchList> {
 public:
  explicit WatchList(Inode& inode) : inode_(inode) {}

  const Inode& inode() const { return inode_; }
  // Makes or changes the watcher's watch, and returns its number.
  Result<int> add(Watcher& watcher, u32 request);
  // False if it has gone already.
  bool remove(Watch& watch);
  // After add(). It has safe points.
  void cover_children();

 private:
  void hear(const Notice& notice) override;
  void let_go() override;
  void disperse(u32 reason) override;

  // These need the lock.
  void end(Watch& watch);
  void update_inode();

  Inode& inode_;
  alignas(kCacheLine) SpinLock lock_;
  List<Watch, &Watch::on_inode> watches_;
  Ref<Inode> kept_;  // or a file system that can make the inode again would forget the watches
  bool are_children_marked_ = false;
  u32 lapses_ = 0;  // times that nobody wanted to hear of children, so that new ones went unmarked
};
