// One component of a path, with its hash.
#pragma once

#include "kernel/lib/string.hh"

class Name {
 public:
  static constexpr size_t kMaxLength = 255;
  // Chosen at boot, so that a program cannot aim its names at one bucket.
  static inline u64 seed = 0;

  Name() = default;
  explicit Name(std::string_view text) : Name(scan<false>(text.begin(), text.end())) {}
  // What precedes the first slash.
  static Name first_in(const char* path, const char* end) { return scan<true>(path, end); }

  std::string_view text() const { return text_; }
  // It fits a positive file offset, and is above those of "." and "..".
  u64 hash() const { return hash_; }
  static constexpr unsigned kHashBits = 62;

  bool is_dot() const { return tail_ == '.' && text_.size() == 1; }
  bool is_dot_dot() const { return tail_ == '.' * 0x101 && text_.size() == 2; }

  // A name is stored as whole words, the last of which is padded with at least one zero.
  size_t stored_words() const { return text_.size() / 8 + 1; }
  void store(u64* words) const {
    for (size_t at = 0; at + 8 <= text_.size(); at += 8) *words++ = load_unaligned<u64>(&text_[at]);
    *words = tail_;
  }
  // `words` hold a name of the same length.
  bool is_stored_in(const u64* words) const {
    for (size_t at = 0; at + 8 <= text_.size(); at += 8) {
      if (*words++ != load_unaligned<u64>(&text_[at])) return false;
    }
    return *words == tail_;
  }

 private:
  Name(std::string_view text, u64 tail, u64 hash)
      : text_(text), tail_(tail), hash_(mix((hash + text.size()) ^ tail) >> (64 - kHashBits) | 2) {}

  // Finds the name's end and hashes it in one pass, a word at a time.
  template <bool kEndsAtSlash>
  static Name scan(const char* start, const char* end) {
    u64 hash = seed;
    for (const char* at = start;; at += 8) {
      size_t left = end - at;
      u64 word = left >= 8 ? load_unaligned<u64>(at) : load_bytes(at, left);
      if (u64 slashes = kEndsAtSlash ? find_slashes(word) : 0) {
        u64 before = (slashes ^ (slashes - 1)) >> 8;
        return {{start, at + std::countr_zero(slashes) / 8}, word & before, hash};
      }
      if (left < 8) return {{start, end}, word, hash};
      hash = mix(hash ^ word);
    }
  }

  // The lowest bit of the result is the top bit of the first byte that is a slash.
  static u64 find_slashes(u64 word) {
    constexpr u64 kOnes = 0x0101010101010101;
    word ^= kOnes * '/';
    return (word - kOnes) & ~word & kOnes * 0x80;
  }

  static u64 mix(u64 word) {
    auto product = static_cast<unsigned __int128>(word) * 0x9e3779b97f4a7c15;
    return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
  }

  std::string_view text_;
  u64 tail_ = 0;  // the bytes after the last whole word
  u64 hash_ = 0;
};

// A copy of a name, which may lie in a link that was only borrowed, for use after a sleep.
class KeptName {
 public:
  explicit KeptName(const Name& name) : length_(name.text().copy(text_.data(), text_.size())) {}
  Name get() const { return Name({text_.data(), length_}); }

 private:
  std::array<char, Name::kMaxLength> text_;
  u8 length_;
};
