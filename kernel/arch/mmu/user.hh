// Pointers into the calling program's memory. They carry a direction and cannot be dereferenced.
//
// A copy may take a page fault, but a fault never sleeps and is no safe point. So a caller may
// hold borrowed pointers and spin locks, except those that a fault takes: an address space's
// range locks, and whatever a PageSource takes.
//
// If a page is not loaded, a read or a compare_exchange() fails with EFAULT while is_blocked(), and
// the call is run again once the page is there. A write succeeds, and the kernel keeps its bytes
// until then. So a call does its reading before it has any effect, and may write at any time.
#pragma once

#include <type_traits>

#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/mmu/inline_copy.hh"
#include "kernel/lib/result.hh"

// In copy.S. The first three return false after a bad address.
extern "C" bool copy_user_bytes(void* to, const void* from, size_t size);
extern "C" bool zero_user_bytes(void* to, size_t size);
extern "C" bool exchange_user_word(u32* word, u32* expected, u32 desired);
extern "C" long copy_user_string(char* to, const char* from, size_t capacity);

constexpr bool is_user_range(u64 address, u64 size) {
  return size <= USER_LIMIT && address <= USER_LIMIT - size;
}

enum class Direction : u8 { kIn, kOut, kInOut };

template <class T, Direction kDirection>
class UserPointer {
  static constexpr bool kReadable = kDirection != Direction::kOut;
  static constexpr bool kWritable = kDirection != Direction::kIn;

 public:
  constexpr UserPointer() = default;
  explicit constexpr UserPointer(u64 address) : address_(address) {}

  constexpr u64 address() const { return address_; }
  explicit constexpr operator bool() const { return address_ != 0; }
  constexpr UserPointer operator+(size_t count) const {
    return UserPointer(address_ + count * sizeof(T));
  }

  Result<> read(T* to, size_t count) const
    requires kReadable
  {
    return outcome(spans(count) && copy_user_bytes(to, raw(), count * sizeof(T)));
  }
  Result<T> load() const
    requires kReadable
  {
    T value;
    TRY(load_into(value));
    return value;
  }
  // For a large object, which load() would copy twice.
  [[gnu::always_inline]] Result<> load_into(T& value) const
    requires kReadable
  {
    if constexpr (CopiedInline<T>) {
      if (load_inline(value, address_)) [[likely]]
        return {};
      if constexpr (InRegisters<T>::kFits) {
        T slowly;  // so that only this path needs it in memory
        TRY(read(&slowly, 1));
        value = slowly;
        return {};
      }
    }
    return read(&value, 1);
  }

  Result<> write(const T* from, size_t count) const
    requires kWritable
  {
    return outcome(spans(count) && copy_user_bytes(raw(), from, count * sizeof(T)));
  }
  Result<> store(const T& value) const
    requires kWritable
  {
#if __has_builtin(__builtin_clear_padding)
    // Padding holds whatever the kernel last kept there.
    if constexpr (!std::has_unique_object_representations_v<T>) {
      T clean = value;
      __builtin_clear_padding(&clean);
      return store_as_is(clean);
    }
#endif
    return store_as_is(value);
  }
  Result<> store_unless_null(const T& value) const
    requires kWritable
  {
    return *this ? store(value) : Result<>();
  }
  Result<> zero(size_t count) const
    requires kWritable
  {
    return outcome(spans(count) && zero_user_bytes(raw(), count * sizeof(T)));
  }

  // An atomic compare-and-swap. Returns what the word held.
  Result<u32> compare_exchange(u32 expected, u32 desired) const
    requires(std::is_same_v<T, u32> && kReadable && kWritable)
  {
    TRY(outcome(spans(1) && exchange_user_word(raw(), &expected, desired)));
    return expected;
  }

  // Tries a write that changes nothing, to the object's first word and its last.
  bool probe() const
    requires kWritable
  {
    auto takes_write = [](u64 address) {
      u32 expected = 0;
      return exchange_user_word(reinterpret_cast<u32*>(address & ~3UL), &expected, 0);
    };
    u64 last = address_ + sizeof(T) - 1;
    return spans(1) && takes_write(address_) &&
           ((address_ ^ last) < kPageSize || takes_write(last));
  }

  // Copies a string and its terminator, a word at a time: bytes of `buffer` after the terminator
  // may be overwritten too. ENAMETOOLONG if it does not fit.
  Result<std::string_view> read_string(std::span<char> buffer) const
    requires(std::is_same_v<T, char> && kReadable)
  {
    // The unmapped page at USER_LIMIT stops a string that starts below it.
    long length = spans(1) ? copy_user_string(buffer.data(), raw(), buffer.size()) : -1;
    if (length < 0) return Error(EFAULT);
    if (static_cast<size_t>(length) >= buffer.size()) return Error(ENAMETOOLONG);
    return std::string_view(buffer.data(), length);
  }

 private:
  [[gnu::always_inline]] Result<> store_as_is(const T& value) const {
    if constexpr (CopiedInline<T>) {
      if (store_inline(address_, value)) [[likely]]
        return {};
      if constexpr (InRegisters<T>::kFits) {
        T slowly = value;  // as in load_into()
        return write(&slowly, 1);
      }
    }
    return write(&value, 1);
  }

  static Result<> outcome(bool copied) { return copied ? Result<>() : Error(EFAULT); }
  bool spans(size_t count) const {
    return count <= USER_LIMIT / sizeof(T) && address_ <= USER_LIMIT - count * sizeof(T);
  }
  T* raw() const { return reinterpret_cast<T*>(address_); }

  u64 address_ = 0;
};

template <class T>
using UserIn = UserPointer<T, Direction::kIn>;
template <class T>
using UserOut = UserPointer<T, Direction::kOut>;
template <class T>
using UserInOut = UserPointer<T, Direction::kInOut>;
using UserString = UserIn<char>;
