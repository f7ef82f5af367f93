// Whatever keeps memory that it could do without.
#pragma once

#include "kernel/lib/hook.hh"

// reclaim_memory() calls them first, and then waits for what they free, retire or leave to workers.
// They may sleep. Several threads may be in one at once.
inline HookList<void()> shrinkers;
