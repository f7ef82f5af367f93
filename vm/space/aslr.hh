// The randomness in where a program's parts lie. As on Linux, the boot option `norandmaps`,
// /proc/sys/kernel/randomize_va_space and the personality ADDR_NO_RANDOMIZE turn it off.
#pragma once

#include "kernel/random/random.hh"

enum class Randomization : u8 { kNone, kAllButHeap, kAll };
inline std::atomic<Randomization> randomization = Randomization::kAll;

inline u64 aslr_random(bool is_random) { return is_random ? random_word() : 0; }
