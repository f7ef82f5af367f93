#include "kernel/arch/cpu/caches.hh"

#include "kernel/arch/cpu/cpu.hh"

namespace cpu {
namespace {

using Type = Cache::Type;

constexpr u32 kIntelLeaf = 4, kAmdLeaf = 0x8000'001d, kFirstLevelLeaf = 0x8000'0005,
              kLowerLevelsLeaf = 0x8000'0006;
constexpr Feature kHasAmdLeaf{0x8000'0001, &Leaf::ecx, 22};

// Both makers' leaves have this form.
std::optional<Cache> described_by(Leaf leaf) {
  u32 type = leaf.eax & 0x1f;
  if (type == 0 || type > std::to_underlying(Type::kUnified)) return std::nullopt;
  return Cache{.type = static_cast<Type>(type),
               .level = leaf.eax >> 5 & 7,
               .line_size = (leaf.ebx & 0xfff) + 1,
               .partitions = (leaf.ebx >> 12 & 0x3ff) + 1,
               .ways = (leaf.ebx >> 22) + 1,
               .sets = leaf.ecx + 1,
               .sharing_bits = static_cast<unsigned>(std::bit_width(leaf.eax >> 14 & 0xfff))};
}

// AMD's older leaves give a size, and have a third level only as one for the whole socket.
std::optional<Cache> older_cache_at(unsigned index) {
  constexpr std::array<u8, 16> kWays = {0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128, 0};
  Leaf first = identify(kFirstLevelLeaf), lower = identify(kLowerLevelsLeaf);
  auto sized = [](Type type, unsigned level, u32 word, unsigned ways,
                  u32 kibibytes) -> std::optional<Cache> {
    unsigned line_size = word & 0xff;
    if (!line_size || !ways || !kibibytes) return std::nullopt;
    return Cache{type,
                 level,
                 line_size,
                 1,
                 ways,
                 kibibytes * 1024 / line_size / ways,
                 level == 3 ? Cache::kWholeSocket : 0};
  };
  switch (index) {
    case 0: return sized(Type::kData, 1, first.ecx, first.ecx >> 16 & 0xff, first.ecx >> 24);
    case 1: return sized(Type::kInstruction, 1, first.edx, first.edx >> 16 & 0xff, first.edx >> 24);
    case 2:
      return sized(Type::kUnified, 2, lower.ecx, kWays[lower.ecx >> 12 & 15], lower.ecx >> 16);
    case 3:
      return sized(Type::kUnified, 3, lower.edx, kWays[lower.edx >> 12 & 15],
                   (lower.edx >> 18) * 512);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Cache> cache_at(unsigned index) {
  if (index >= kMostCaches) return std::nullopt;
  if (has(kHasAmdLeaf)) return described_by(identify(kAmdLeaf, index));
  if (described_by(identify(kIntelLeaf))) return described_by(identify(kIntelLeaf, index));
  return older_cache_at(index);
}

}  // namespace cpu
