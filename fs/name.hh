// One component of a path, with its hash.
#pragma once

#include "kernel/lib/string.hh"

class Name {
 public:
  static constexpr size_t kMaxLength = 255;
  // Chosen at boot, so that a program cannot aim its names at one bucket.
  static inline u64 seed = 0;

  Name() = default;
  explicit Name(std::string_view text) : text_(text), hash_(hash_of(text)) {}

  std::string_view text() const { return text_; }
  // It fits a positive file offset, and is above those of "." and "..".
  u64 hash() const { return hash_; }
  static constexpr unsigned kHashBits = 62;

  bool is_dot() const { return text_.size() == 1 && text_[0] == '.'; }
  bool is_dot_dot() const { return text_.size() == 2 && text_[0] == '.' && text_[1] == '.'; }

  // Whether `other`, which is at least as long, starts with this name.
  bool starts(const char* other) const {
    size_t size = text_.size();
    for (size_t i = 0; i + 8 < size; i += 8) {
      if (load_unaligned<u64>(&text_[i]) != load_unaligned<u64>(other + i)) return false;
    }
    return last_word(text_.begin(), size) == last_word(other, size);
  }

 private:
  // Packs the last eight bytes, or all of a shorter text, and reads nothing outside it.
  static u64 last_word(const char* text, size_t size) {
    if (size >= 8) return load_unaligned<u64>(text + size - 8);
    if (size >= 4) {
      return load_unaligned<u32>(text) | u64{load_unaligned<u32>(text + size - 4)} << 32;
    }
    if (size >= 2) {
      return load_unaligned<u16>(text) | u64{load_unaligned<u16>(text + size - 2)} << 16;
    }
    return size ? static_cast<u8>(text[0]) : 0;
  }

  static u64 mix(u64 word) {
    auto product = static_cast<unsigned __int128>(word) * 0x9e3779b97f4a7c15;
    return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
  }

  static u64 hash_of(std::string_view text) {
    u64 hash = seed;
    for (size_t i = 0; i + 8 < text.size(); i += 8)
      hash = mix(hash ^ load_unaligned<u64>(&text[i]));
    hash = mix(mix(hash ^ last_word(text.data(), text.size())) + text.size());
    return hash >> (64 - kHashBits) | 2;
  }

  std::string_view text_;
  u64 hash_ = 0;
};
