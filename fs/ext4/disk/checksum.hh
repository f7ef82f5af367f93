// CRC-32C as ext4 and its journal use it, which is without the final inversion.
#pragma once

#include "kernel/lib/base.hh"

namespace ext4 {

u32 checksum(u32 seed, std::span<const u8> bytes);

template <class T>
std::span<const u8> bytes_of(const T& value) {
  return {reinterpret_cast<const u8*>(&value), sizeof value};
}

// The checksum that these bytes would have if a field among them were zero.
template <class Field>
u32 checksum_without(u32 seed, std::span<const u8> bytes, const Field& field) {
  size_t offset = reinterpret_cast<const u8*>(&field) - bytes.data();
  seed = checksum(checksum(seed, bytes.first(offset)), bytes_of(Field{}));
  return checksum(seed, bytes.subspan(offset + sizeof field));
}

}  // namespace ext4
