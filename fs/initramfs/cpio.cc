#include "fs/initramfs/cpio.hh"

#include <linux/limits.h>

namespace {
constexpr size_t kMagicSize = 6, kFieldDigits = 8, kAlignment = 4;
}

bool CpioReader::at_end() {
  while (offset_ < archive_.size() && archive_[offset_] == 0) offset_++;
  return offset_ == archive_.size();
}

std::string_view CpioReader::take(size_t size) {
  if (size > archive_.size() - offset_) complain("it ends too soon");
  if (problem_) return {};
  return {reinterpret_cast<const char*>(archive_.data()) + std::exchange(offset_, offset_ + size),
          size};
}

std::string_view CpioReader::take_padded(size_t size) {
  std::string_view text = take(size);
  if (!problem_) offset_ = std::min(round_up(offset_, kAlignment), archive_.size());
  return text;
}

CpioReader::Header CpioReader::take_header() {
  if (std::string_view magic = take(kMagicSize); magic != "070701" && magic != "070702") {
    offset_ -= magic.size();
    complain("this is not an uncompressed cpio archive in the newc format");
  }
  std::array<u32, sizeof(Header) / sizeof(u32)> fields{};
  for (u32& field : fields) {
    for (char digit : take(kFieldDigits)) {
      char letter = static_cast<char>(digit | 0x20);
      bool decimal = digit >= '0' && digit <= '9';
      if (!decimal && (letter < 'a' || letter > 'f')) complain("a header has a bad number");
      field = field << 4 | (decimal ? digit - '0' : letter - 'a' + 10);
    }
  }
  return std::bit_cast<Header>(fields);
}

std::optional<CpioReader::Member> CpioReader::next() {
  Header header = take_header();
  std::string_view name = take_padded(header.name_size);
  if (name.size() < 2 || name.size() > PATH_MAX || name.back() != 0)
    complain("a name is malformed");
  name = up_to_terminator(name);
  if (name == "TRAILER!!!") return std::nullopt;

  size_t contents_offset = offset_;
  std::string_view contents = take_padded(header.size);
  if (problem_) return std::nullopt;
  return Member{header, name, contents, contents_offset};
}
