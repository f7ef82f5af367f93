#include "fs/ext4/disk/xattr_area.hh"

#include <tuple>

#include "kernel/lib/string.hh"

namespace ext4 {
namespace {

bool precedes(const Xattr& one, const Xattr& other) {
  auto key = [](const Xattr& each) { return std::tuple(each.prefix, each.name.size(), each.name); };
  return key(one) < key(other);
}

u32 hash_of(std::string_view name, std::span<const u8> padded_value) {
  u32 hash = 0;
  for (char letter : name) hash = std::rotl(hash, 5) ^ static_cast<u8>(letter);
  for (size_t at = 0; at < padded_value.size(); at += sizeof(u32))
    hash = std::rotl(hash, 16) ^ load_unaligned<u32>(&padded_value[at]);
  return hash;
}

}  // namespace

Xattr XattrArea::attribute_at(size_t at) const {
  const XattrRecord& record = record_at(at);
  return {record.prefix,
          {reinterpret_cast<const char*>(&record + 1), record.name_length},
          bytes_.subspan(record.value_size ? record.value_place : 0, record.value_size)};
}

bool XattrArea::is_sound() const {
  if (empty()) return true;
  size_t end = first_ + room(), used = 0;
  for (size_t at = first_; !is_end(at); at = after(at)) {
    if (at + sizeof(XattrRecord) > end || after(at) > end) return false;
    const XattrRecord& record = record_at(at);
    bool is_inside = u64{record.value_place} + record.value_size <= bytes_.size();
    if (record.value_inode || (record.value_size && !is_inside)) return false;
    if (attribute_at(at).name.contains('\0')) return false;
    used += attribute_at(at).size();
  }
  return used <= room();
}

void XattrArea::add(const Xattr& attribute) {
  size_t place = first_, end = first_, values = bytes_.size();
  for (; !is_end(end); end = after(end)) {
    if (precedes(attribute_at(end), attribute)) place = after(end);
    values -= attribute_at(end).size() - attribute_at(end).size_of_entry();
  }
  size_t size = attribute.size_of_entry(), padded = attribute.size() - size;
  ASSERT(end + sizeof(u32) + attribute.size() <= values);
  std::span value = bytes_.subspan(values - padded, padded);
  std::ranges::copy(attribute.value, value.begin());

  move_bytes(&bytes_[place + size], &bytes_[place], end - place);
  zero_bytes(&bytes_[place], size);
  record_at(place) = {.name_length = static_cast<u8>(attribute.name.size()),
                      .prefix = attribute.prefix,
                      .value_place = static_cast<u16>(padded ? values - padded : 0),
                      .value_size = static_cast<u32>(attribute.value.size()),
                      .hash = hash_of(attribute.name, value)};
  std::ranges::copy(attribute.name, &bytes_[place + sizeof(XattrRecord)]);
}

// Zero means that the block is not to be shared.
u32 XattrArea::hash() const {
  u32 hash = 0;
  for (size_t at = first_; !is_end(at); at = after(at)) {
    if (record_at(at).hash == 0) return 0;
    hash = std::rotl(hash, 16) ^ record_at(at).hash;
  }
  return hash;
}

}  // namespace ext4
