#include "fs/vfs/mount_options.hh"

#include <linux/mount.h>

namespace {

// Removes the leading digits from the text. As on Linux, a decimal number may turn out to be octal
// or hexadecimal by its prefix.
Result<u64> take_number(std::string_view& text, unsigned base) {
  if (base == 10 && text.starts_with("0x")) {
    base = 16;
    text.remove_prefix(2);
  } else if (text.starts_with('0')) {
    base = 8;
  }
  std::string_view digits = std::string_view("0123456789abcdef").substr(0, base);
  Result<u64> number = Error(EINVAL);
  for (size_t digit = 0; !text.empty() && (digit = digits.find(text[0] | ' ')) != digits.npos;) {
    if (*number > (UINT64_MAX - digit) / base) return Error(EINVAL);
    number = *number * base + digit;
    text.remove_prefix(1);
  }
  return number;
}

}  // namespace

Result<u32> MountOption::number(unsigned base) const {
  std::string_view text = value.value_or("");
  u64 number = TRY(take_number(text, base));
  if (!text.empty() || number >= UINT32_MAX) return Error(EINVAL);
  return static_cast<u32>(number);
}

Result<u64> MountOption::amount(u64 whole) const {
  constexpr std::string_view kUnits = "kmgtpe";
  std::string_view text = value.value_or("");
  u64 number = TRY(take_number(text, 10));
  if (text.empty()) return number;
  size_t unit = text.size() == 1 ? kUnits.find(text[0] | ' ') : kUnits.npos;
  bool is_percentage = text == "%" && whole;
  if (!is_percentage && unit == kUnits.npos) return Error(EINVAL);
  if (__builtin_mul_overflow(number, is_percentage ? whole : u64{1} << 10 * (unit + 1), &number))
    return Error(EINVAL);
  return is_percentage ? number / 100 : number;
}

std::optional<MountOption::Flag> MountOption::as_flag() const {
  constexpr std::pair<std::string_view, Flag> kFlags[] = {
      {"ro", {MS_RDONLY, true}},         {"rw", {MS_RDONLY, false}},
      {"sync", {MS_SYNCHRONOUS, true}},  {"async", {MS_SYNCHRONOUS, false}},
      {"lazytime", {MS_LAZYTIME, true}}, {"nolazytime", {MS_LAZYTIME, false}},
      {"mand", {MS_MANDLOCK, true}},     {"nomand", {MS_MANDLOCK, false}},
      {"dirsync", {MS_DIRSYNC, true}},
  };
  for (auto [its_name, flag] : kFlags) {
    if (name == its_name && !value) return flag;
  }
  return std::nullopt;
}

u32 MountOptions::amend(u32 flags) const {
  for (std::string_view rest = text_; std::optional<MountOption> option = take(rest);) {
    if (auto flag = option->as_flag())
      flags = flag->is_set ? flags | flag->bit : flags & ~flag->bit;
  }
  return flags;
}

std::optional<MountOption> MountOptions::take(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(','), text.size()));
  if (text.empty()) return std::nullopt;
  std::string_view word = text.substr(0, text.find(','));
  text.remove_prefix(word.size());
  size_t equals = word.find('=');
  if (equals == word.npos) return MountOption{word};
  return MountOption{word.substr(0, equals), word.substr(equals + 1)};
}
