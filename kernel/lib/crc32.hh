// Cyclic redundancy checks of 32 bits, with the least significant bit first.
#pragma once

#include "kernel/lib/base.hh"

inline constexpr u32 kCrc32 = 0xedb88320, kCrc32c = 0x82f63b78;

// It inverts nothing, so its result can be extended further.
template <u32 kPolynomial>
u32 extend_crc(u32 crc, std::span<const u8> bytes) {
  static constexpr auto kTable = [] {
    std::array<u32, 256> table{};
    for (u32 byte = 0; byte < table.size(); byte++) {
      u32& entry = table[byte] = byte;
      for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? kPolynomial : 0);
    }
    return table;
  }();
  for (u8 byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ byte) & 0xff];
  return crc;
}
