// The Internet's checksum (RFC 1071). Sums are in the byte order of what was summed.
#pragma once

#include "kernel/lib/string.hh"

// The ones' complement sum of the bytes and of an earlier sum. It can be taken in words of any
// size.
inline u16 internet_sum(std::span<const u8> bytes, u64 earlier = 0) {
  const u8* next = bytes.data();
  size_t size = bytes.size();
  unsigned __int128 sum = earlier;
#pragma GCC unroll 8
  for (; size >= 8; size -= 8, next += 8) sum += load_unaligned<u64>(next);
  if (size & 4) sum += load_unaligned<u32>(next), next += 4;
  if (size & 2) sum += load_unaligned<u16>(next), next += 2;
  if (size & 1) sum += *next;
  u64 folded = static_cast<u64>(sum >> 32) + static_cast<u32>(sum);
  while (folded >> 16) folded = (folded >> 16) + (folded & 0xffff);
  return folded;
}

// The sum of the pseudo-header that TCP, UDP and ICMPv6 cover. `addresses` are the two as sent.
inline u16 pseudo_header_sum(std::span<const u8> addresses, u8 protocol, u16 size) {
  return internet_sum(addresses, (u64{protocol} << 8) + std::byteswap(size));
}
