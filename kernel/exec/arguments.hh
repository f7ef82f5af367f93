// A new program's arguments and environment, on their way from one address space to another.
#pragma once

#include <linux/resource.h>

#include "kernel/arch/mmu/user.hh"
#include "kernel/mem/slab.hh"

class Arguments {
 public:
  // As on Linux, the strings and their pointers may take a quarter of the stack's limit, within
  // bounds. Beyond that, adding fails with E2BIG.
  explicit Arguments(u64 stack_limit)
      : largest_total_(std::clamp<u64>(stack_limit / 4, kLongestString, _STK_LIM / 4 * 3)) {}

  // The vectors are execve's, and either may be null.
  Result<> read(UserIn<u64> arguments, UserIn<u64> environment);

  // Arguments come before any variable.
  Result<> add_argument(std::string_view text);
  Result<> add_variable(std::string_view text);
  // The program's own name comes last, and has no pointer.
  Result<> add_name(std::string_view text);
  // For an interpreter.
  void drop_first_argument();
  Result<> prepend_argument(std::string_view text);

  // All the strings, each with its terminator.
  std::string_view text() const { return {buffer_.data(), size_}; }
  size_t argument_bytes() const { return argument_bytes_; }
  size_t argument_count() const { return argument_count_; }
  size_t count() const { return count_; }

 private:
  static constexpr size_t kLongestString = 128 << 10;

  Result<> check_total() const;
  Result<> make_room(size_t bytes);
  Result<> insert(size_t offset, std::string_view text);
  Result<> read_vector(UserIn<u64> vector);
  Result<> read_string(UserString string);

  const size_t largest_total_;
  HeapArray<char> buffer_;
  size_t size_ = 0, count_ = 0;
  size_t argument_bytes_ = 0, argument_count_ = 0;
};
