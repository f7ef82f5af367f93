// The records of the journal, JBD2. Unlike ext4's own, they are big-endian.
#pragma once

#include "kernel/lib/base.hh"

namespace ext4::jbd2 {

template <class T>
class [[gnu::packed]] BigEndian {
 public:
  BigEndian() = default;
  constexpr BigEndian(T value) : swapped_(std::byteswap(value)) {}
  constexpr operator T() const { return std::byteswap(swapped_); }

 private:
  T swapped_;
};
using Be16 = BigEndian<u16>;
using Be32 = BigEndian<u32>;
using Be64 = BigEndian<u64>;

inline constexpr u32 kMagic = 0xc03b3998;
enum Kind : u32 { kDescriptor = 1, kCommit = 2, kSuperblock = 4, kRevocation = 5 };

struct Header {
  Be32 magic, kind, sequence;
};

struct Superblock {
  enum Compatible : u32 { kOldChecksums = 1 };
  enum Incompatible : u32 {
    kRevocations = 0x1,
    k64Bit = 0x2,
    kAsynchronousCommit = 0x4,
    kChecksums2 = 0x8,
    kChecksums3 = 0x10,
  };
  static constexpr u8 kCrc32c = 4;

  Header header;
  Be32 block_size, blocks, first_of_log;
  Be32 sequence, start;  // of the oldest transaction; the start is zero if the journal is closed
  Be32 error, compatible, incompatible, read_only_compatible;
  std::array<u8, 16> uuid;
  std::array<u8, 0x50 - 0x40> unused_1;
  u8 checksum_kind;
  std::array<u8, 0xfc - 0x51> unused_2;
  Be32 checksum;
  std::array<u8, 0x400 - 0x100> unused_3;
};
static_assert(sizeof(Superblock) == 1024);

// A descriptor has one for each block that follows it. Before version 3 of the checksums, a tag
// ends after the flags, or with k64Bit after the next field.
struct Tag {
  enum Flag : u16 { kEscaped = 1, kSameUuid = 2, kLast = 8 };
  Be32 block_low;
  Be16 old_checksum, flags;
  Be32 block_high, checksum;
};

struct Commit {
  Header header;
  Be32 unused_1, checksum;
  std::array<u32, 7> unused_2;
  Be64 seconds;
  Be32 nanoseconds;
};

// The blocks follow.
struct Revocation {
  Header header;
  Be32 size;
};

}  // namespace ext4::jbd2
