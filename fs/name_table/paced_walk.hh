// A walk of a table of names that has safe points, and that the visitor may change as it goes.
#pragma once

#include "fs/name_table/name_table.hh"
#include "kernel/sched/pacer.hh"

// Calls visit(const Name&, Target&) in order of hash. The target is borrowed.
template <class Target, auto kSizes>
void walk_with_safe_points(NameTable<Target, kSizes>& table, auto visit) {
  Pacer pacer(64);
  for (u64 next = 0;; pacer.step()) {
    Name name;
    Target* found = nullptr;
    table.for_each(next, [&](u64 hash, std::string_view text, Target& target) {
      name = Name(text), found = &target, next = hash + 1;
      return false;
    });
    if (!found) return;
    visit(name, *found);
  }
}
