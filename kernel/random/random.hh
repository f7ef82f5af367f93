// Unpredictable bytes, from a ChaCha20 generator on each core.
#pragma once

#include "kernel/lib/base.hh"

void fill_random(std::span<u8> bytes);
u64 random_word();

// The size of a generator's key, and so all the entropy that it can hold.
inline constexpr unsigned kEntropyBits = 256;
// Stirs the bytes into every core's generator. They need not be secret.
void add_randomness(std::span<const u8> bytes);
// The same with a fresh seed.
void reseed_generators();
