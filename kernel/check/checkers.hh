// What the checkers offer one another. Apart from planted.cc, they are not themselves instrumented.
#pragma once

#include <abel/check.h>

#include "kernel/lib/check.hh"
#include "kernel/lib/result.hh"

namespace checker {

// Before any other code runs. It calls the other three, which fill in kernel/lib/check.hh.
void start();
void watch_heap();
void watch_locks();
void start_injection();

// Each byte of the shadow describes eight bytes of physical memory. Zero allows them all, one to
// seven allow so many, and these allow none.
enum Poison : u8 { kFreePage = 0xff, kFreeObject = 0xfb, kRedZonePoison = 0xfc };
void poison(const void* memory, size_t size, Poison why);
void allow(const void* memory, size_t size);
u8 shadow_of(const void* memory);
// The first forbidden byte, or null.
const u8* first_poisoned(const void* memory, size_t size);

// New memory is filled with this, and a copy to a program must not contain it.
inline constexpr u64 kStaleWord = 0xa11c'0de5'7a1e'b17e;

Result<abel_census> census(unsigned kind);

// A stretch is what a core runs between two safe points.
void begin_stretch();
// Panics if the stretch has grown too long.
void check_stretch();
// The first system call ends the boot, which is exempt.
void start_timing_stretches();
// A checker's own work, which does not count. It checks the stretch so far.
class Untimed : Pinned {
 public:
  Untimed();
  ~Untimed();
};

void expect_no_locks(const char* when);
// Notes that a page fault could happen under the locks now held.
void may_fault();

Result<long> commit_mistake(std::string_view name, u64 user_address);

}  // namespace checker
