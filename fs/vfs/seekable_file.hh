// An open file with a position.
#pragma once

#include <linux/fs.h>

#include "fs/vfs/file.hh"

class SeekableFile : public File {
 public:
  // A seek that fails, or leaves the position where it is, writes nothing.
  Result<u64> seek(i64 offset, int whence) override {
    if (whence == SEEK_CUR && offset == 0) return position();
    if (whence == SEEK_CUR) {
      TRY(displace(position(), offset));
      Holding locked(position_lock_);
      return set_position(TRY(displace(position(), offset)));
    }
    u64 target = TRY(whence == SEEK_SET ? displace(0, offset) : locate(offset, whence));
    if (target == position()) return target;
    Holding locked(position_lock_);
    return set_position(target);
  }

 protected:
  explicit SeekableFile(int flags, LastClose last_close = LastClose::kUnobserved)
      : File(flags, last_close) {}

  // The position that SEEK_END, SEEK_DATA or SEEK_HOLE stands for.
  virtual Result<u64> locate(i64 /*offset*/, int /*whence*/) { return Error(EINVAL); }

  static Result<u64> displace(u64 base, i64 offset) {
    u64 target = base + offset;
    if (static_cast<i64>(target) < 0) return Error(EINVAL);
    return target;
  }
  u64 position() const { return position_.load(relaxed); }
  u64 set_position(u64 position) {
    position_.store(position, relaxed);
    return position;
  }

  alignas(kCacheLine) SpinLock position_lock_;

 private:
  std::atomic<u64> position_ = 0;
};
