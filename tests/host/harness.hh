// What the host tests are written with. They run the kernel's own sources, a thread for each core.
#pragma once

#include <functional>
#include <random>

#include "kernel/sync/epoch.hh"

#define CHECK(condition)                                                  \
  do {                                                                    \
    if (!(condition)) panic("%s:%d: %s", __FILE__, __LINE__, #condition); \
  } while (false)

// A test runs on core zero of a machine of its own, and must free all that it allocates.
#define TEST(name)                                           \
  static void name();                                        \
  static const bool name##_is_known = add_test(#name, name); \
  static void name()
bool add_test(const char* name, void (*body)());

// The machine's size: more cores than most hosts have to spare, so that they are also preempted.
inline constexpr unsigned kCores = 4;

// Runs the body on every core at once, and returns when all have finished and gone idle.
void on_every_core(const std::function<void()>& body);
// Runs the body on one core, while the others stand wherever they are.
void as_core(unsigned core, const std::function<void()>& body);
// Passes epochs until this core has nothing left to reclaim, and takes it out of the quorum.
void go_idle();
// The same, but it joins again.
void settle();

// What follows the test's name on the command line. It is the seed.
extern std::optional<u64> test_number;
void seed_random(u64 seed);
// Below `bound`, from this core's own seeded generator.
u64 random_below(u64 bound);
inline bool one_in(u64 odds) { return random_below(odds) == 0; }
// Now and then lets another thread run, to widen a window in which cores could race.
void dawdle();
// How often a core has called relax().
u64 spins_of(unsigned core);

// What the allocators of the shim stand on.
void* take_memory(size_t size, size_t alignment);
void give_memory(void* memory);

// Pages and objects that are allocated now.
size_t live_allocations();
// From now on one allocation in so many fails, or none if it is zero.
void fail_allocations(unsigned odds);
