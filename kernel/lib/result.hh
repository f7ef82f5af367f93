// Failure as a value.
//
//   Result<int> half(int n) {
//     if (n % 2) return Error(EINVAL);
//     return n / 2;
//   }
//   int quarter = TRY(half(TRY(half(n))));
//
// Unlike std::expected this has no union, so GCC keeps it in two registers.
#pragma once

#include <linux/errno.h>

#include <type_traits>

#include "kernel/lib/base.hh"

struct [[nodiscard]] Error {
  explicit constexpr Error(int code) : code(code) {}
  int code;  // one of Linux's errno values
};

template <class T = void>
class [[nodiscard]] Result {
 public:
  constexpr Result(Error error) : value_(), error_(error.code) {}
  constexpr Result(T value) : value_(std::move(value)) {}
  template <class U>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::decay_t<U>, T>)
  constexpr Result(U&& value) : value_(std::forward<U>(value)) {}
  template <class U>
    requires std::is_convertible_v<U, T>
  constexpr Result(Result<U>&& other) : value_(other.take()), error_(other.error()) {}

  explicit constexpr operator bool() const { return __builtin_expect(error_ == 0, 1); }
  constexpr int error() const { return error_; }
  constexpr T& operator*() { return value_; }
  constexpr T* operator->() { return &value_; }
  constexpr T take() { return std::move(value_); }

 private:
  T value_;
  int error_ = 0;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  constexpr Result() = default;
  constexpr Result(Error error) : error_(error.code) {}

  explicit constexpr operator bool() const { return __builtin_expect(error_ == 0, 1); }
  constexpr int error() const { return error_; }
  constexpr void take() const {}

 private:
  int error_ = 0;
};

// The expression's value, or a return from the enclosing function with its error.
#define TRY(...)                             \
  ({                                         \
    auto tried = (__VA_ARGS__);              \
    if (!tried) return Error(tried.error()); \
    tried.take();                            \
  })

// Turns the null of a failed allocation into an error.
template <class Pointer>
Result<Pointer> or_no_memory(Pointer pointer) {
  if (!pointer) return Error(ENOMEM);
  return pointer;
}
