// The C library's memory routines, which the compiler also calls by itself.
#pragma once

#include "kernel/lib/base.hh"

// When the routines use string instructions. Boot sets it to suit the processor.
struct alignas(kCacheLine) StringTuning {
  u64 long_run = 256;                 // the fewest bytes that pay for `rep movsq` or `rep stosq`
  bool short_moves_are_fast = false;  // shorter copies, of over 32 bytes, take `rep movsb`
};
extern "C" StringTuning string_tuning;

// -ffreestanding turns off the compiler's knowledge of these; the builtins keep it.
inline void copy_bytes(void* to, const void* from, size_t size) {
  __builtin_memcpy(to, from, size);
}
inline void move_bytes(void* to, const void* from, size_t size) {
  __builtin_memmove(to, from, size);
}
inline void zero_bytes(void* to, size_t size) { __builtin_memset(to, 0, size); }

// Reads a T from bytes of any alignment.
template <class T>
T load_unaligned(const void* from) {
  T value;
  copy_bytes(&value, from, sizeof value);
  return value;
}

// Up to eight bytes as a word that is zero above them. It reads nothing else.
inline u64 load_bytes(const char* from, size_t size) {
  auto join = [&]<class Half>(Half low) {
    return low | u64{load_unaligned<Half>(from + size - sizeof low)} << 8 * (size - sizeof low);
  };
  if (size >= 4) return join(load_unaligned<u32>(from));
  if (size >= 2) return join(load_unaligned<u16>(from));
  return size ? static_cast<u8>(*from) : 0;
}

// Removes the leading digits from `text`, and returns their value, or the largest number if it is
// larger.
constexpr std::optional<u64> take_decimal(std::string_view& text) {
  std::optional<u64> number;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    u64 tens = number.value_or(0), digit = text[0] - '0';
    number = tens > (UINT64_MAX - digit) / 10 ? UINT64_MAX : tens * 10 + digit;
  }
  return number;
}

// Removes and returns what precedes the first space, and removes that space.
constexpr std::string_view take_word(std::string_view& text) {
  std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}
