// Receive-side scaling: which shard of the network stack a connection belongs to.
//
// A card takes the Toeplitz hash of a packet's addresses and ports, and its low bits are the
// packet's slot. Our key repeats every 16 bits, so the hash depends only on the exclusive or of the
// input's 16-bit words, its fold. That makes it cheap in software, and the same in both directions.
// The key is also one for which the low bits of a port can be solved for, given the slot.
#pragma once

#include "kernel/lib/base.hh"

namespace steering {

inline constexpr u16 kKeyWord = 0x1566;
// For a card's key, of any length.
constexpr u8 key_byte(size_t index) { return index % 2 ? kKeyWord & 0xff : kKeyWord >> 8; }

// Every card that has a table of slots has one of at least this size.
inline constexpr unsigned kFewestSlots = 128;

inline u16 fold(u64 words) {
  words ^= words >> 32;
  return words ^ words >> 16;
}

// The low 16 bits of the hash. hash(a ^ b) is hash(a) ^ hash(b).
inline u16 hash(u16 fold) {
  static constexpr auto kOfByte = [] {
    std::array<u16, 256> table{};
    for (unsigned byte = 0; byte < table.size(); byte++) {
      for (int bit = 0; bit < 8; bit++)
        table[byte] ^= byte >> bit & 1 ? std::rotl(kKeyWord, 15 - bit) : 0;
    }
    return table;
  }();
  return kOfByte[fold & 0xff] ^ std::rotl(kOfByte[fold >> 8], 8);
}

// Shard N is at home on core N, and so is a card's queue N.
struct Plan {
  unsigned slots() const { return std::max(kFewestSlots, std::bit_ceil(shards)); }
  unsigned shard_of(unsigned slot) const { return slot % shards; }
  // For entry `slot` of a card's table, which has kFewestSlots entries.
  unsigned queue_of(unsigned slot, unsigned queues) const { return shard_of(slot) % queues; }

  unsigned shards = 1;
};

}  // namespace steering
