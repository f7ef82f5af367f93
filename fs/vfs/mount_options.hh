// The data string of mount, such as "size=1m,noswap".
#pragma once

#include "kernel/lib/result.hh"

struct MountOption {
  std::string_view name;
  std::optional<std::string_view> value;

  // Each fails with EINVAL if the value is missing, has another form, or is too large.
  Result<u32> number(unsigned base = 10) const;
  // It may end in k, m, g, t, p or e. If there is a `whole`, it may also be a percentage of that.
  Result<u64> amount(u64 whole = 0) const;

  // The flag that an option stands for, if it is one that all file systems have.
  struct Flag {
    u32 bit;
    bool is_set;
  };
  std::optional<Flag> as_flag() const;
};

class MountOptions {
 public:
  explicit MountOptions(std::string_view text) : text_(text) {}

  // The MS_ flags, as the options that all file systems have leave them.
  u32 amend(u32 flags) const;

  // Calls apply(MountOption) for each of the other options, until one fails.
  Result<> for_each(auto apply) const {
    for (std::string_view rest = text_; std::optional<MountOption> option = take(rest);) {
      if (!option->as_flag()) TRY(apply(*option));
    }
    return {};
  }

 private:
  static std::optional<MountOption> take(std::string_view& text);

  std::string_view text_;
};
