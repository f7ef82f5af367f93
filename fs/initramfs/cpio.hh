// Reading cpio archives in the "newc" format, perhaps several one after another.
#pragma once

#include "kernel/lib/base.hh"

class CpioReader {
 public:
  // In the archive, each of these is eight hexadecimal digits.
  struct Header {
    u32 number, mode, user, group, links, modified, size;
    u32 major, minor, represented_major, represented_minor, name_size, checksum;
  };
  struct Member {
    Header header;
    std::string_view name;  // a terminator follows it
    std::string_view contents;
    size_t contents_offset;
  };

  explicit CpioReader(std::span<const u8> archive) : archive_(archive) {}

  // Passes over the zeros between archives.
  bool at_end();
  // Nothing at an archive's trailer, or after a problem.
  std::optional<Member> next();
  // What is wrong at offset(), or null.
  const char* problem() const { return problem_; }
  size_t offset() const { return offset_; }

 private:
  void complain(const char* problem) { problem_ = problem_ ? problem_ : problem; }
  std::string_view take(size_t size);
  std::string_view take_padded(size_t size);
  Header take_header();

  const std::span<const u8> archive_;
  size_t offset_ = 0;
  const char* problem_ = nullptr;
};

inline std::string_view up_to_terminator(std::string_view text) {
  return text.substr(0, text.find('\0'));
}
