// What the sparse arrays ask of their values, and how they compare them.
//
// A value is one or two words of plain data. All-zero means absent.
//
// Its type may name some bits as each slot's own, with a static method own_bits(), such as those
// that say which page is there. The rest are common bits. Neighbours whose common bits agree form a
// *series*, and an operation deals with those bits once for the whole series.
//
// Its type may also have methods has_parts() and divide(set_part). If the first is true, the second
// gives the children of a slot that is being expanded values of their own. Otherwise they inherit
// the slot's, which must then have no own bits.
#pragma once

#include "kernel/lib/base.hh"

template <class Value>
struct ValueBits {
  using Words = std::array<u64, sizeof(Value) / sizeof(u64)>;
  static_assert(Words().size() <= 2);

  static Words of(Value value) { return std::bit_cast<Words>(value); }
  static Value to_value(Words words) { return std::bit_cast<Value>(words); }

  // Comparing arrays would compile to a loop.
  static bool same(Words one, Words other) {
    return one.front() == other.front() && one.back() == other.back();
  }
  static bool absent(Words words) { return (words.front() | words.back()) == 0; }

  static Words common(Words words) {
    if constexpr (requires { Value::own_bits(); }) {
      for (size_t i = 0; i < words.size(); i++) words[i] &= ~Value::own_bits()[i];
    }
    return words;
  }
  static bool has_own(Words words) { return !same(words, common(words)); }

  static Words toggled(Words words, Words bits) {
    for (size_t i = 0; i < words.size(); i++) words[i] ^= bits[i];
    return words;
  }

  static bool has_parts(Value value) {
    if constexpr (requires { value.has_parts(); }) return value.has_parts();
    return false;
  }
};
