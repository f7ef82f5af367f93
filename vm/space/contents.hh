// Pages for what a program keeps in its memory and its files, which memory policies place. The
// kernel's own structures always come from the nearest node.
#pragma once

#include "kernel/mem/page.hh"
#include "kernel/sched/thread.hh"

// A range that has no policy follows the running thread's.
inline MemoryPolicy policy_in_force(MemoryPolicy of_range) {
  return of_range ? of_range : current_thread().memory_policy;
}

// `index` is the page's place in its mapping or file.
inline Page* allocate_contents(MemoryPolicy of_range, u64 index, Use use) {
  if (of_range.bits() | current_thread().memory_policy.bits()) [[unlikely]]
    return policy_in_force(of_range).allocate_page(index, use);
  return allocate_page(use);
}
