#include "kernel/random/chacha.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/fpu.hh"

namespace chacha20 {
namespace {

// The same word of eight blocks.
using Words [[gnu::vector_size(32), gnu::aligned(4)]] = u32;

template <unsigned kBits, class Word>
[[gnu::always_inline]] inline void mix(Word& sum, const Word& addend, Word& rotated) {
  sum += addend;
  rotated ^= sum;
  rotated = rotated << kBits | rotated >> (32 - kBits);
}

template <class Word>
[[gnu::always_inline]] inline void quarter_round(Word& a, Word& b, Word& c, Word& d) {
  mix<16>(a, b, d);
  mix<12>(c, d, b);
  mix<8>(a, b, d);
  mix<7>(c, d, b);
}

// A Word is one block's, or several blocks' at once.
template <class Word>
[[gnu::always_inline]] inline void generate(const Key& key, const Word& counter, Word* out) {
  constexpr unsigned kDoubleRounds = 10, kCounterAt = 12, kSize = Block().size();
  const Block input = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, key[0], key[1],
                       key[2],     key[3],     key[4],     key[5],     key[6], key[7]};
  Word x[kSize];
#pragma GCC unroll 16
  for (unsigned i = 0; i < kSize; i++) x[i] = i == kCounterAt ? counter : Word{} + input[i];
  for (unsigned round = 0; round < kDoubleRounds; round++) {
    quarter_round(x[0], x[4], x[8], x[12]);
    quarter_round(x[1], x[5], x[9], x[13]);
    quarter_round(x[2], x[6], x[10], x[14]);
    quarter_round(x[3], x[7], x[11], x[15]);
    quarter_round(x[0], x[5], x[10], x[15]);
    quarter_round(x[1], x[6], x[11], x[12]);
    quarter_round(x[2], x[7], x[8], x[13]);
    quarter_round(x[3], x[4], x[9], x[14]);
  }
#pragma GCC unroll 16
  for (unsigned i = 0; i < kSize; i++) out[i] = i == kCounterAt ? x[i] + counter : x[i] + input[i];
}

// Never inlined, so that no vector instruction strays from between the save and the restore. A
// function with a target of its own would look for the stack's guard where a program keeps it.
[[gnu::noipa, gnu::target("avx2"), gnu::no_stack_protector]] void make_batch_with_avx2(
    const Key& key, Batch& out) {
  generate(key, Words{0, 1, 2, 3, 4, 5, 6, 7}, reinterpret_cast<Words*>(&out));
}

struct VectorUnit {
  alignas(64) std::array<u8, fpu::kMaxSize> saved;  // a program's registers
  std::optional<bool> has_avx2;
};
PER_CORE PerCore<VectorUnit> vector_unit;

bool may_use_avx2(VectorUnit& unit) {
  constexpr cpu::Feature kAvx2{7, &cpu::Leaf::ebx, 5};
  constexpr u64 kAvxState = 1 << 2;
  if (!(fpu::features() & kAvxState)) return false;
  if (!unit.has_avx2) unit.has_avx2 = cpu::has(kAvx2);
  return *unit.has_avx2;
}

}  // namespace

[[gnu::noinline]] void make_block(const Key& key, u32 counter, Block& out) {
  generate(key, counter, out.data());
}

[[gnu::noinline]] void make_batch(const Key& key, Batch& out) {
  if (VectorUnit& unit = *vector_unit; may_use_avx2(unit)) {
    fpu::save(&unit.saved);
    make_batch_with_avx2(key, out);
    fpu::restore(&unit.saved);
  } else {
    for (u32 counter = 0; counter < out.size(); counter++) make_block(key, counter, out[counter]);
  }
}

}  // namespace chacha20
