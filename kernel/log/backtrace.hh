// The kernel's calls in progress. Finding them takes no lock and cannot fault, so an NMI may do it.
#pragma once

#include "kernel/lib/format.hh"

struct TrapFrame;

class Backtrace {
 public:
  // A place in the kernel's code, as an offset from its start.
  using Place = u32;

  Backtrace() = default;
  // It starts with whoever called the function that asks, or so many calls further out.
  static Backtrace of_caller(unsigned skipped = 0);
  // Empty if the trap came from user mode.
  static Backtrace of(const TrapFrame& frame);

  // Innermost first. A caller's place is inside its call instruction.
  std::span<const Place> places() const { return {places_.data(), depth_}; }
  void keep_innermost(unsigned depth);
  // Moves each place to the start of its function.
  void round_to_functions();

  // A line for each place.
  void print(TextSink& sink) const;
  static const char* function_at(Place place);
  static const char* caller_named(const void* return_address);

  bool operator==(const Backtrace&) const = default;

 private:
  Backtrace(u64 rip, u64 rsp, u64 rbp, unsigned skipped);

  std::array<Place, 31> places_{};
  unsigned depth_ = 0;
};
