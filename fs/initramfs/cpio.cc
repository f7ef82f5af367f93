#include "fs/initramfs/cpio.hh"

#include <linux/stat.h>

CpioReader::Header CpioReader::take_header() {
  constexpr size_t kMagicSize = 6, kFieldDigits = 8;
  std::array<char, kFieldDigits> text;
  if (std::string_view magic = take_text(std::span(text).first(kMagicSize));
      magic != "070701" && magic != "070702") {
    image_.damaged("this is not a cpio archive in the newc format");
  }
  std::array<u32, sizeof(Header) / sizeof(u32)> fields{};
  for (u32& field : fields) {
    image_.read(text);
    for (char digit : text) {
      char letter = static_cast<char>(digit | 0x20);
      bool decimal = digit >= '0' && digit <= '9';
      if (!decimal && (letter < 'a' || letter > 'f')) image_.damaged("a header has a bad number");
      field = field << 4 | (decimal ? digit - '0' : letter - 'a' + 10);
    }
  }
  return std::bit_cast<Header>(fields);
}

// Fills the buffer, and returns what comes before any terminator.
std::string_view CpioReader::take_text(std::span<char> buffer) {
  image_.read(buffer);
  return {buffer.begin(), std::ranges::find(buffer, '\0')};
}

std::optional<CpioReader::Member> CpioReader::next() {
  while (!take_contents().empty()) continue;
  image_.align();
  Member member = {take_header()};
  u32 name_size = member.header.name_size, size = member.header.size;
  if (name_size < 2 || name_size > name_.size()) image_.damaged("a name is malformed");
  member.name = take_text(std::span(name_).first(name_size));
  if (name_[name_size - 1] != 0) image_.damaged("a name is malformed");
  image_.align();
  if (member.name == "TRAILER!!!") return std::nullopt;

  if (!S_ISLNK(member.header.mode)) return contents_left_ = size, member;
  if (size >= target_.size()) image_.damaged("a symbolic link is too long");
  member.target = take_text(std::span(target_).first(size));
  return member;
}

std::span<const u8> CpioReader::take_contents() {
  std::span<const u8> piece = contents_left_ ? image_.take(contents_left_) : std::span<const u8>();
  contents_left_ -= piece.size();
  return piece;
}
