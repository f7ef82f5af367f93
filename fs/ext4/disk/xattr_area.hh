// Extended attributes as they lie at the end of an inode, or in a block: sorted entries at the
// front, a word of zeros, and values from the back.
#pragma once

#include "fs/ext4/disk/format.hh"
#include "kernel/lib/result.hh"

namespace ext4 {

struct Xattr {
  u8 prefix = 0;  // a number that stands for the start of the name
  std::string_view name;
  std::span<const u8> value;

  // The bytes that it takes.
  size_t size() const { return size_of_entry() + round_up(value.size(), sizeof(u32)); }
  size_t size_of_entry() const { return round_up(sizeof(XattrRecord) + name.size(), sizeof(u32)); }
};

class XattrArea {
 public:
  XattrArea() = default;
  // The places of values count from the start of the bytes, and the entries begin at `first`.
  XattrArea(std::span<u8> bytes, size_t first) : bytes_(bytes), first_(first) {}

  // What the sizes of its attributes may add up to.
  static size_t room_in(size_t bytes) { return bytes - std::min(bytes, sizeof(u32)); }
  size_t room() const { return room_in(bytes_.size() - first_); }
  // The other calls need this to be so, as it is of zeros.
  bool is_sound() const;

  bool empty() const { return room() == 0 || is_end(first_); }
  // Calls visit(const Xattr&), which returns a Result<>.
  Result<> for_each(auto visit) const {
    if (empty()) return {};
    for (size_t at = first_; !is_end(at); at = after(at)) TRY(visit(attribute_at(at)));
    return {};
  }
  // There is room for it.
  void add(const Xattr& attribute);
  // By which Linux finds a block that it could share.
  u32 hash() const;

 private:
  XattrRecord& record_at(size_t at) const { return *reinterpret_cast<XattrRecord*>(&bytes_[at]); }
  bool is_end(size_t at) const { return *reinterpret_cast<u32*>(&bytes_[at]) == 0; }
  size_t after(size_t at) const {
    return at + round_up(sizeof(XattrRecord) + record_at(at).name_length, sizeof(u32));
  }
  Xattr attribute_at(size_t at) const;

  std::span<u8> bytes_;
  size_t first_ = 0;
};

}  // namespace ext4
