// Reading cpio archives in the "newc" format.
#pragma once

#include <linux/limits.h>

#include "fs/initramfs/image.hh"

class CpioReader : Pinned {
 public:
  // In the archive, each of these is eight hexadecimal digits.
  struct Header {
    u32 number, mode, user, group, links, modified, size;
    u32 major, minor, represented_major, represented_minor, name_size, checksum;
  };
  struct Member {
    Header header;
    std::string_view name;    // a terminator follows it
    std::string_view target;  // of a symbolic link
  };

  explicit CpioReader(BootImage& image) : image_(image) {}

  // Passes over what is left of the last member. Nothing at the archive's trailer.
  std::optional<Member> next();
  // The next piece of the member's contents, which is empty at their end.
  std::span<const u8> take_contents();

 private:
  Header take_header();
  std::string_view take_text(std::span<char> buffer);

  BootImage& image_;
  size_t contents_left_ = 0;
  std::array<char, PATH_MAX> name_{}, target_{};
};
