// A view of bits, lowest first, in whole words.
#pragma once

#include "fs/ext4/disk/format.hh"

namespace ext4 {

class Bitmap {
 public:
  explicit Bitmap(u64* words = nullptr) : words_(words) {}

  // The first bit in the run that has this value, or else the end of the run.
  u64 find(bool value, Run run) const {
    for (u64 bit = run.first; bit < run.end(); bit = round_down(bit, 64) + 64) {
      u64 word = (value ? words_[bit / 64] : ~words_[bit / 64]) >> bit % 64;
      if (word) return std::min(bit + std::countr_zero(word), run.end());
    }
    return run.end();
  }
  bool all_are(bool value, Run run) const { return find(!value, run) == run.end(); }

  void set(bool value, Run run) const {
    for (u64 bit = run.first; bit < run.end();) {
      u64 count = std::min(64 - bit % 64, run.end() - bit);
      u64 mask = ~u64{0} >> (64 - count) << bit % 64;
      words_[bit / 64] = value ? words_[bit / 64] | mask : words_[bit / 64] & ~mask;
      bit += count;
    }
  }

  u64 count_zeros(u64 bits) const {
    u64 zeros = 0;
    for (u64 bit = 0; (bit = find(false, {bit, bits - bit})) < bits;) {
      u64 end = find(true, {bit, bits - bit});
      zeros += end - bit;
      bit = end;
    }
    return zeros;
  }

 private:
  u64* words_;
};

}  // namespace ext4
