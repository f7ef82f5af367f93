// Each core runs ChaCha20 (RFC 8439) with fast key erasure: the start of each batch of output is
// the next key, and bytes are wiped as they are handed out, so the state reveals nothing past.
//
// What programs contribute is hashed into one pool, which a core mixes into its key when it sees
// that the pool has changed.
#include "kernel/random/random.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/lib/string.hh"
#include "kernel/random/chacha.hh"
#include "kernel/sync/spinlock.hh"

namespace {

using chacha20::Block;
using chacha20::Key;

constexpr cpu::Feature kRdrand{1, &cpu::Leaf::ecx, 30};

// It leaves zero if the processor has nothing to give.
u32 rdrand() {
  u32 word;
  asm volatile("rdrand %0" : "=r"(word) : : "cc");
  return word;
}

// From RDRAND, or without it from the jitter in how long the cipher itself takes.
void seed(Block& key) {
  constexpr unsigned kJitterSamples = 512;
  bool hardware = cpu::has(kRdrand);
  for (unsigned i = 0; i < (hardware ? 2 * sizeof(Key) : kJitterSamples); i++) {
    key[i % Key().size()] ^= cpu::timestamp() + (hardware ? rdrand() : this_core());
    if (!hardware) chacha20::make_block(load_unaligned<Key>(&key), 0, key);
  }
}

static_assert(kEntropyBits == 8 * sizeof(Key));

// Makes the block's first words a one-way function of themselves and of `extra`.
void absorb(Block& block, const Key& extra) {
  for (size_t i = 0; i < extra.size(); i++) block[i] ^= extra[i];
  chacha20::make_block(load_unaligned<Key>(&block), 0, block);
}

struct alignas(kCacheLine) {
  std::atomic<u64> generation;  // a hint, outside the lock
  Guarded<Block> hash;
} pool;

class Generator {
 public:
  void discard_batch() { left_ = 0; }

  void fill(std::span<u8> bytes) {
    while (!bytes.empty()) {
      if (left_ == 0) refill();
      size_t size = std::min(bytes.size(), left_);
      u8* from = reinterpret_cast<u8*>(batch_.data()) + sizeof batch_ - left_;
      copy_bytes(bytes.data(), from, size);
      zero_bytes(from, size);
      left_ -= size;
      bytes = bytes.subspan(size);
    }
  }

 private:
  [[gnu::noinline]] void refill() {
    if (!std::exchange(seeded_, true)) seed(batch_[0]);
    if (generation_ != pool.generation.load(relaxed)) [[unlikely]]
      draw_from_pool();
    chacha20::make_batch(load_unaligned<Key>(batch_.data()), batch_);
    left_ = sizeof batch_ - sizeof(Key);
  }

  [[gnu::cold]] void draw_from_pool() {
    auto hash = pool.hash.lock();
    generation_ = pool.generation.load(relaxed);
    absorb(batch_[0], load_unaligned<Key>(&*hash));
  }

  chacha20::Batch batch_;
  size_t left_;
  u64 generation_;
  bool seeded_;
};

PER_CORE PerCore<Generator> generator;

}  // namespace

void fill_random(std::span<u8> bytes) { generator->fill(bytes); }

void add_randomness(std::span<const u8> bytes) {
  Block digest{};
  while (!bytes.empty()) {
    Key piece{};
    size_t size = std::min(bytes.size(), sizeof piece);
    copy_bytes(&piece, bytes.data(), size);
    absorb(digest, piece);
    bytes = bytes.subspan(size);
  }
  auto hash = pool.hash.lock();
  absorb(*hash, load_unaligned<Key>(&digest));
  pool.generation.fetch_add(1, relaxed);
  generator->discard_batch();
}

void reseed_generators() {
  Block key{};
  seed(key);
  add_randomness({reinterpret_cast<u8*>(&key), sizeof key});
}

u64 random_word() {
  u64 word;
  fill_random({reinterpret_cast<u8*>(&word), sizeof word});
  return word;
}
