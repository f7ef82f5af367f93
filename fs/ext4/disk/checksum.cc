#include "fs/ext4/disk/checksum.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/lib/crc32.hh"
#include "kernel/lib/string.hh"

namespace ext4 {
namespace {

const bool has_instruction = cpu::has({1, &cpu::Leaf::ecx, 20});

}  // namespace

u32 checksum(u32 seed, std::span<const u8> bytes) {
  constexpr size_t kStride = 16 * sizeof(u64);
  u64 crc = seed;
  auto take = [&](size_t size) {
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += sizeof(u64))
      asm("crc32q %1, %0" : "+r"(crc) : "rm"(load_unaligned<u64>(bytes.data() + at)));
    bytes = bytes.subspan(size);
  };
  if (has_instruction) {
    while (bytes.size() >= kStride) take(kStride);
    while (bytes.size() >= sizeof(u64)) take(sizeof(u64));
  }
  return extend_crc<kCrc32c>(crc, bytes);
}

}  // namespace ext4
