// The vocabulary that every file uses.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::size_t;

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;

inline constexpr size_t kCacheLine = 64;
inline constexpr unsigned kPageShift = 12;
inline constexpr size_t kPageSize = size_t{1} << kPageShift;

// `unit` is a power of two.
constexpr u64 round_down(u64 value, u64 unit) { return value & ~(unit - 1); }
constexpr u64 round_up(u64 value, u64 unit) { return round_down(value + unit - 1, unit); }
constexpr u64 pages_for(u64 bytes) { return (bytes + kPageSize - 1) >> kPageShift; }

// For a broken invariant of the kernel's own, never for anything that a program can cause.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void panic(const char* format, ...);

// Builds with CHECKED=1 test their invariants, at some cost in speed.
#ifdef ABEL_CHECKED
inline constexpr bool kChecked = true;
#else
inline constexpr bool kChecked = false;
#endif

// Builds with STATS=1 measure spinning, and count events on fast paths.
#ifdef ABEL_STATISTICS
inline constexpr bool kStatistics = true;
#else
inline constexpr bool kStatistics = false;
#endif

#define ASSERT(condition)                                                          \
  do {                                                                             \
    if (kChecked && !(condition)) panic("%s:%d: " #condition, __FILE__, __LINE__); \
  } while (false)

// A base for objects that others know by their address.
class Pinned {
 public:
  constexpr Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

// Runs an action at the end of the scope, unless dismissed.
template <class Action>
class [[nodiscard]] AtExit : Pinned {
 public:
  explicit AtExit(Action action) : action_(std::move(action)) {}
  ~AtExit() {
    if (armed_) action_();
  }
  void dismiss() { armed_ = false; }

 private:
  Action action_;
  bool armed_ = true;
};

// The positions of a word's one bits, lowest first: for (unsigned i : SetBits(mask)).
class SetBits {
 public:
  explicit constexpr SetBits(u64 bits) : bits_(bits) {}
  constexpr SetBits begin() const { return *this; }
  static constexpr SetBits end() { return SetBits(0); }
  constexpr unsigned operator*() const { return __builtin_ctzll(bits_); }
  constexpr void operator++() { bits_ &= bits_ - 1; }
  constexpr bool operator==(const SetBits&) const = default;

 private:
  u64 bits_;
};

// Spreads addresses, or any words, evenly over 2^bits buckets.
constexpr size_t hash_word(u64 word, unsigned bits) {
  return (word * 0x9e3779b97f4a7c15) >> (64 - bits);
}
// The same by the low half alone, which needs no register for the constant.
constexpr size_t hash_half_word(u32 word, unsigned bits) {
  return (word * 0x9e3779b1) >> (32 - bits);
}
