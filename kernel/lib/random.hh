// Unpredictable bytes, from a ChaCha20 generator on each core.
#pragma once

#include "kernel/lib/base.hh"

void fill_random(std::span<u8> bytes);
u64 random_word();
