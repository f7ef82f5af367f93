// Inputs for the parsers: well-formed ones, then damaged.
#pragma once

#include <vector>

#include "tests/host/harness.hh"

// Each is a block of the heap of just its size, so that the sanitizer sees any read past its end.
using Bytes = std::vector<u8>;

template <class T>
void append(Bytes& bytes, const T& value) {
  bytes.insert(bytes.end(), reinterpret_cast<const u8*>(&value),
               reinterpret_cast<const u8*>(&value + 1));
}

// Mostly small, or on or beside a power of two.
inline u64 awkward_number() {
  if (one_in(3)) return random_below(70);
  if (one_in(8)) return random_below(UINT64_MAX);
  u64 power = one_in(4) ? 0 : u64{1} << random_below(64);
  return power + (one_in(2) ? random_below(3) - 1 : (random_below(3) - 1) * kPageSize);
}

// Overwrites a few fields, and may cut the end off.
inline Bytes damaged(Bytes bytes) {
  for (u64 count = 1 + random_below(3); count > 0 && !bytes.empty(); count--) {
    size_t width = size_t{1} << random_below(4), at = round_down(random_below(bytes.size()), width);
    u64 value = awkward_number();
    std::copy_n(reinterpret_cast<u8*>(&value), std::min(width, bytes.size() - at), &bytes[at]);
  }
  return {bytes.begin(), one_in(8) ? bytes.begin() + random_below(bytes.size() + 1) : bytes.end()};
}
