// The randomness in where a program's parts lie. As on Linux, the boot option `norandmaps` and
// /proc/sys/kernel/randomize_va_space turn it off.
#pragma once

#include "kernel/lib/random.hh"

inline std::atomic<bool> layouts_are_random = true;

inline u64 layout_dice() { return layouts_are_random.load(relaxed) ? random_word() : 0; }
