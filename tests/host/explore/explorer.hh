// Runs a few cores' code under every interleaving of their atomic operations that has at most so
// many preemptions (Musuvathi and Qadeer, PLDI 2007). Memory is sequentially consistent here; the
// same code also runs under ThreadSanitizer, which checks its memory orders.
#pragma once

#include <vector>

#include "tests/host/harness.hh"

// Calls `scenario` once for each interleaving. It must do the same every time, call race() once,
// and free what it allocates. The bound is the number after the test's name, or else two.
void explore(const std::function<void()>& scenario);

// Runs each script on a core of its own. Each ends at a safe point, and does not wait for others.
void race(const std::vector<std::function<void()>>& scripts);
