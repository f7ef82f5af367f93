// A number that root may change through /proc/sys. It is seldom written, so reading it shares
// nothing.
#pragma once

#include "kernel/lib/result.hh"

class alignas(kCacheLine) Setting : Pinned {
 public:
  constexpr Setting(i64 initial, i64 least, i64 most)
      : value_(initial), least_(least), most_(most) {}

  i64 get() const { return value_.load(relaxed); }
  bool admits(i64 value) const { return value >= least_ && value <= most_; }
  Result<> set(i64 value) {
    if (!admits(value)) return Error(EINVAL);
    value_.store(value, relaxed);
    return {};
  }

 private:
  std::atomic<i64> value_;
  const i64 least_, most_;
};
