// What has changed since the last commit. Each core has a log, and a call writes only its own.
//
// A change of names is logged as terms: "this directory has gained, or has lost, this name for this
// inode". Terms commute, so the logs need no order and no clock. The committer adds them up, and a
// name that came and went cancels out. It takes every log at one moment, when no call is between
// its change and its terms, so the sum is always a state that the file tree once had.
//
// A sum cannot be split, and so must fit one transaction. Each term takes a credit for that.
//
// A log's lock comes before the locks of names.
#pragma once

#include "fs/ext4/credits.hh"
#include "fs/ext4/node.hh"

namespace ext4 {

struct Term : Pinned {
  static Result<Term*> create(Node& directory, const Name& name, Node& child, int count);
  static void operator delete(void* term) { free_object(term); }
  std::string_view name() const { return {reinterpret_cast<const char*>(this + 1), length}; }

  Node& directory;
  Node& child;
  int count;
  u8 length;
  u8 reserved_blocks = 0;
  union {
    ListLink<Term> in_log{};
    TreeLink<Term> in_sum;
  };
};

struct Changes {
  List<Term, &Term::in_log> terms;
  List<Node, &Node::among_changed> changed;
  List<Node, &Node::among_released> released;
};

class Log : Pinned {
 public:
  Result<> start() {
    cores_ = TRY(HeapArray<Core>::create(core_count()));
    return credits.allocate_shares();
  }

  // Logs the terms if change() succeeds, which must not sleep.
  Result<> add_terms_if(std::span<Term* const> terms, auto change) {
    Core& core = cores_[this_core()];
    Holding locked(core.lock);
    TRY(change());
    for (Term* term : terms) core.changes.terms.push_back(term);
    core.is_empty.store(false, relaxed);
    return {};
  }
  void add_changed(Node& node);
  // True if a commit should come soon, to free it.
  bool add_released(Node& node);

  // It writes nothing.
  bool is_empty() const;
  void take_all(Changes& taken);

  Credits credits;
  // Once it is set, no commit will come unless it is asked for.
  std::atomic<bool> is_closed = false;

 private:
  struct alignas(kCacheLine) Core {
    SpinLock lock;
    std::atomic<bool> is_empty = true;
    unsigned releases = 0;
    Changes changes;
  };
  HeapArray<Core> cores_;
};

}  // namespace ext4
