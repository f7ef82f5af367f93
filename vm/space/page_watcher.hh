// Whoever supplies the missing pages of some anonymous memory, in place of zeros: a userfaultfd.
//
// A watched page's state holds its watcher's number. A number that no watcher has means nothing, so
// neither a watcher's end nor a fork has to change any state.
#pragma once

#include "kernel/mem/page.hh"

class PageWatcher {
 public:
  // Numbers start at one.
  static constexpr unsigned kNumberBits = 7, kNumbers = 1 << kNumberBits;

  // Gives the fault's outcome, which is usually would_block(). It runs under the page's lock.
  virtual Error page_is_missing(u64 page, bool will_write, Use use) = 0;

 protected:
  ~PageWatcher() = default;
};

// The watchers of one space, by number. They are freed by retiring, and so may be borrowed.
using PageWatchers = std::array<std::atomic<PageWatcher*>, PageWatcher::kNumbers>;
