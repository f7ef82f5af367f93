// What a directory knows of a name whose inode it has not loaded.
//
// That fits the word in which the directory's table would have the dentry's address, so such a name
// takes no further memory, and loading or unloading it changes one word. The calls that race with
// that need no care: to them the name merely stands for something else, and they look again.
#pragma once

#include "fs/vfs/dentry.hh"

namespace ext4 {

class UnloadedName {
 public:
  UnloadedName(u32 number, u32 format, u32 place)
      : fields_{
            .place = place % (1 << kPlaceBits), .type = format >> kTypeShift, .number = number} {}

  // Every address of the kernel's has its top bit set.
  static std::optional<UnloadedName> in(const Dentry* target) {
    auto fields = std::bit_cast<Fields>(target);
    return target && !fields.is_address ? std::optional(UnloadedName(fields)) : std::nullopt;
  }
  // For the table, which only stores and compares its targets.
  Dentry& as_target() const { return *std::bit_cast<Dentry*>(fields_); }

  u32 number() const { return fields_.number; }
  // An S_IF constant, or zero if it is not known.
  u32 format() const { return fields_.type << kTypeShift; }
  // For StoredInode::places, to which it is only a hint.
  u32 place() const { return fields_.place; }

 private:
  static constexpr unsigned kTypeShift = 12, kPlaceBits = 21;
  struct Fields {
    u64 alignment : 6 = 0, place : kPlaceBits = 0, type : 4 = 0, number : 32 = 0,
                    is_address : 1 = 0;
  };
  explicit UnloadedName(Fields fields) : fields_(fields) {}

  Fields fields_;
};

}  // namespace ext4
