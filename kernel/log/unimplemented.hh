// Refusing part of a system call that Linux has and Abel has not:
//
//   if (flags & MAP_HUGETLB) return UNIMPLEMENTED(ENOMEM, "mmap", "huge pages");
//
// The first refusal is logged, so that `abel run` can name it. scripts/compatibility.py reads the
// same words, and so they must be literals. Several calls are separated by spaces.
#pragma once

#include "kernel/lib/result.hh"

[[gnu::cold]] void report_unimplemented(std::atomic<bool>& reported, const char* what);
// How many refusals there have been.
long count_unimplemented();

#define UNIMPLEMENTED(error, calls, what)     \
  (                                           \
      [] {                                    \
        static std::atomic<bool> reported;    \
        report_unimplemented(reported, what); \
      }(),                                    \
      Error(error))
