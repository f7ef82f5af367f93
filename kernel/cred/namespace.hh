// A namespace: one group of tasks' own copy of something that would otherwise be the machine's.
// Each kind is defined by the layer that uses it.
#pragma once

#include "kernel/sync/refcache.hh"

class Namespace : public Refcounted {
 public:
  enum Kind : u8 { kMount, kUts, kIpc, kPid, kKinds };

  const u64 number;  // of its inode under /proc/PID/ns

 protected:
  explicit Namespace(u64 number) : Refcounted(Mode::kScalable), number(number) {
    expect_long_life();
  }
};

// One of each kind, or null for the one that the machine starts with.
using Namespaces = std::array<Ref<Namespace>, Namespace::kKinds>;
