// printf, for the conversions %d %i %u %o %x %X %p %c %s and %%, with the flags - and 0, a width, a
// precision for strings, and the lengths l, ll and z.
#pragma once

#include <cstdarg>

#include "kernel/lib/base.hh"

class TextSink {
 public:
  virtual void append(std::string_view text) = 0;
  [[gnu::format(printf, 2, 3)]] void print(const char* format, ...);
  void print_list(const char* format, va_list arguments);

 protected:
  ~TextSink() = default;
};

// Keeps as much text as fits.
template <size_t kCapacity>
class FixedText final : public TextSink {
 public:
  void append(std::string_view text) override {
    size_ += text.copy(text_ + size_, kCapacity - size_);
  }
  std::string_view view() const { return {text_, size_}; }

 private:
  char text_[kCapacity];
  size_t size_ = 0;
};
