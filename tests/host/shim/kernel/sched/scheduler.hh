// Stands in for the kernel's header of the same name: a safe point only passes an epoch.
#pragma once

#include "kernel/sync/epoch.hh"

inline void yield_point() { epoch::pass(); }
