// What an address space knows about one page, or about a run of identical ones.
#pragma once

#include <linux/mman.h>

#include "vm/page_table/rights.hh"
#include "vm/space/file_mapping.hh"
#include "vm/space/private_memory.hh"

// The cores whose page tables may hold a page: exactly, up to two, and beyond that all of them.
class SmallCoreSet {
 public:
  static constexpr unsigned kBits = 20;

  constexpr SmallCoreSet() = default;
  explicit constexpr SmallCoreSet(u32 bits) : bits_(bits) {}
  static constexpr SmallCoreSet all() { return SmallCoreSet(kAll); }
  static constexpr SmallCoreSet only(unsigned core) { return SmallCoreSet(core + 1); }
  constexpr u32 bits() const { return bits_; }

  bool contains(unsigned core) const {
    return first() == core + 1 || second() == core + 1 || bits_ == kAll;
  }
  bool at_most(unsigned core) const { return bits_ == 0 || bits_ == core + 1; }

  void add(SmallCoreSet other) {
    if (other.bits_ == bits_) return;
    bits_ = bits_ == 0 || other.bits_ == kAll ? other.bits_ : joined(*this, other).bits_;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    bool all = bits_ == kAll;
    unsigned count = all ? core_count() : (first() != 0) + (second() != 0);
    for (unsigned i = 0; i < count; i++) visit(all ? i : (i == 0 ? first() : second()) - 1);
  }

 private:
  static constexpr u32 kCoreBits = kBits / 2, kAll = (1 << kBits) - 1;
  static_assert(kMaxCores + 1 < 1 << kCoreBits);

  [[gnu::noinline]] static SmallCoreSet joined(SmallCoreSet one, SmallCoreSet other) {
    other.for_each([&](unsigned core) {
      if (!one.contains(core))
        one.bits_ = one.second() ? kAll : one.bits_ | (core + 1) << kCoreBits;
    });
    return one;
  }

  // Each is a core plus one, or zero.
  unsigned first() const { return bits_ % (1 << kCoreBits); }
  unsigned second() const { return bits_ >> kCoreBits; }

  u32 bits_ = 0;
};

// What to map.
struct Mapping {
  static constexpr u8 kLocked = 1, kOmitOnFork = 2, kWipeOnFork = 4, kNoChunks = 8, kNoReserve = 16,
                      kOmitFromDump = 32;

  u8 protection = PROT_NONE;
  PageSource* source = nullptr;  // null for private memory that starts as zeros
  u64 first_index = 0;           // of the page in the source
  bool shared = false;
  u8 max_protection = PROT_READ | PROT_WRITE | PROT_EXEC;  // the most that mprotect may grant
  bool is_stack = false;                                   // it grows down
  u8 flags = 0;
  MappedPath path;
  MemoryPolicy policy;

  bool may_write() const { return max_protection & PROT_WRITE; }

  // What continues it, so many pages on.
  Mapping after(u64 pages) const {
    Mapping sequel = *this;
    if (source) sequel.first_index += pages;
    return sequel;
  }

  bool operator==(const Mapping&) const = default;
};

// Keeps what a Mapping points to alive across safe points. Those objects are borrowed now.
class MappingHold : Pinned {
 public:
  explicit MappingHold(const Mapping& mapping)
      : source_(Ref<PageSource>::upgrade(mapping.source)),
        mount_(Ref<Refcounted>::upgrade(mapping.path.mount)),
        name_(Ref<Refcounted>::upgrade(mapping.path.name)),
        is_whole_(source_.get() == mapping.source && mount_.get() == mapping.path.mount &&
                  name_.get() == mapping.path.name) {}
  // False if one had expired.
  explicit operator bool() const { return is_whole_; }

 private:
  Ref<PageSource> source_;
  Ref<Refcounted> mount_, name_;
  bool is_whole_;
};

enum class Access : u8 { kRead = PROT_READ, kWrite = PROT_WRITE, kExecute = PROT_EXEC };

// Where a page comes from, in one word. That is the address of a FileMapping, which is negative,
// and it behaves as that pointer does. For anonymous memory it holds a policy and a watcher's
// number instead, so those follow the page through fork and mremap, and cost nothing while they are
// zero.
class PageOrigin {
 public:
  constexpr PageOrigin() = default;
  PageOrigin(FileMapping* file) : word_(reinterpret_cast<i64>(file)) {}
  PageOrigin(MemoryPolicy policy, u64 watcher)
      : word_(static_cast<i64>(policy.bits() | watcher << MemoryPolicy::kBits)) {}
  bool operator==(const PageOrigin&) const = default;

  explicit operator bool() const { return word_ < 0; }
  FileMapping* operator->() const { return reinterpret_cast<FileMapping*>(word_); }
  FileMapping& operator*() const { return *operator->(); }

  // Whether it is anonymous, with neither a policy nor a watcher.
  bool is_plain() const { return word_ == 0; }
  MemoryPolicy policy() const {
    if (is_plain()) [[likely]]
      return {};
    return *this ? (*this)->shape.policy : MemoryPolicy::from_bits(word_ & (kFirstWatched - 1));
  }
  bool is_watched() const { return word_ >= kFirstWatched; }
  unsigned watcher() const { return is_watched() ? word_ / kFirstWatched : 0; }

 private:
  static constexpr i64 kFirstWatched = i64{1} << MemoryPolicy::kBits;
  static_assert(MemoryPolicy::kBits + PageWatcher::kNumberBits < 64);

  i64 word_ = 0;
};

// Bit-fields would make GCC take every copy apart and put it together again.
class PageState {
 public:
  enum class Kind : u32 {
    kUnmapped,
    kMapped,
    kStack,      // mapped, and grows down
    kUnmapping,  // unmapped, but some core's page table or TLB may not know yet
  };
  static constexpr unsigned kFlagBits = 6;

  PageOrigin file;  // false for anonymous memory

  // Of a private page, which takes precedence over the file's.
  u32 frame() const { return get(kFrame); }
  // The frame starts a chunk, which fills this slot of the array.
  bool is_chunk() const { return has(kChunk); }
  void set_frame(u32 frame, bool is_chunk) { set(kFrame, frame), set(kChunk, is_chunk); }
  void forget_frame() { set_frame(0, false); }

  u8 protection() const { return get(kProtection); }
  void set_protection(u8 protection) { set(kProtection, protection); }
  Kind kind() const { return static_cast<Kind>(get(kKind)); }
  void set_kind(Kind kind) { set(kKind, static_cast<u32>(kind)); }
  // A Mapping's; for a page whose unmapping is deferred, the epoch when it left the page tables.
  u8 flags() const { return get(kFlags); }
  void set_flags(u8 flags) { set(kFlags, flags); }
  // Part of a large anonymous mapping, which chunks may fill.
  bool is_large() const { return has(kLarge); }
  void set_large(bool is_large) { set(kLarge, is_large); }
  // Kept only in a space with threads.
  SmallCoreSet cores() const { return SmallCoreSet(get(kCores)); }
  void set_cores(SmallCoreSet cores) { set(kCores, cores.bits()); }

  bool mapped() const { return kind() == Kind::kMapped || kind() == Kind::kStack; }
  bool shared() const { return file && file->shape.shared; }
  bool is_data() const { return permits(Access::kWrite) && !shared(); }

  // These are for a state with a frame.
  u64 private_pages() const { return is_chunk() ? kChunkPages : 1; }
  Page* private_page(u64 page) const { return Page::at_frame(frame() + page % private_pages()); }
  // The other claims on the page, or on the chunk as a whole.
  u32 sharers() const {
    const Page& first = *Page::at_frame(frame());
    return is_chunk() ? private_chunk::sharers(first) : first.sharers.load(relaxed);
  }
  bool is_exclusive() const {
    const Page& first = *Page::at_frame(frame());
    return is_chunk() ? private_chunk::is_exclusive(first) : private_page::is_exclusive(first);
  }
  // How many address spaces have the page, at the moment.
  u64 owners(u64 page) const {
    u64 sharers = private_page(page)->sharers.load(relaxed);
    return 1 + sharers + (is_chunk() ? private_chunk::sharers(*Page::at_frame(frame())) : 0);
  }
  void share_frame() const {
    Page& first = *Page::at_frame(frame());
    is_chunk() ? private_chunk::share(first) : private_page::share(first);
  }
  void drop_frame() const {
    Page& first = *Page::at_frame(frame());
    is_chunk() ? private_chunk::drop(first) : private_page::drop(first);
  }

  // These three are for the arrays: see value_bits.hh. Only a chunk's pages differ from their
  // parent.
  static constexpr std::array<u64, 2> own_bits() { return {0, kFrame}; }
  bool has_parts() const { return is_chunk(); }
  void divide(auto set_part) const {
    static_assert(kChunkPages == RadixArray<PageState>::kFanOut);
    if (!has_parts()) [[likely]]
      return;
    private_chunk::divide(*Page::at_frame(frame()));
    PageState part = *this;
    for (unsigned index = 0; index < kChunkPages; index++) {
      part.set_frame(frame() + index, false);
      set_part(index, part);
    }
  }

  // The hardware cannot forbid reading a page that it may write or execute.
  bool permits(Access access) const {
    return access == Access::kRead ? protection() != PROT_NONE
                                   : protection() & static_cast<u8>(access);
  }

  // As a fault judges it.
  Result<> allows(Access access) const {
    if (!mapped()) return Error(ENOENT);
    if (!permits(access)) return Error(EACCES);
    return {};
  }
  // For a state with a frame.
  bool may_write_in_place() const { return permits(Access::kWrite) && is_exclusive(); }
  PageRights rights(bool writable) const {
    return {.write = writable, .execute = permits(Access::kExecute), .shared = shared()};
  }

  // As mprotect judges it.
  Result<> may_have(u8 protection) const {
    if (!mapped()) return Error(ENOMEM);
    if (file && protection & ~file->shape.max_protection) return Error(EACCES);
    return {};
  }

  void add_core(unsigned core) {
    SmallCoreSet more = cores();
    more.add(SmallCoreSet::only(core));
    set_cores(more);
  }

  bool is_mapped_like(const PageState& other) const {
    return file == other.file && !((bits_ ^ other.bits_) & (kProtection | kKind | kFlags));
  }

  // What would map `page` like this.
  Mapping mapping_at(u64 page) const {
    Mapping mapping = {.protection = protection(),
                       .is_stack = kind() == Kind::kStack,
                       .flags = flags(),
                       .policy = file.policy()};
    if (file) {
      mapping.source = file->shape.source;
      mapping.first_index = file->index_of(page);
      mapping.shared = file->shape.shared;
      mapping.max_protection = file->shape.max_protection;
      mapping.path = file->shape.path;
    }
    return mapping;
  }
  // Whether it continues what maps `page`.
  bool is_part_of(const Mapping& mapping, u64 page) const {
    return mapped() && mapping_at(page) == mapping;
  }

 private:
  static constexpr u64 kProtection = 7, kKind = 3 << 3, kFlags = ((1 << kFlagBits) - 1) << 5,
                       kChunk = 1 << 11, kCores = ((u64{1} << SmallCoreSet::kBits) - 1) << 12,
                       kLarge = u64{1} << 32, kFrame = ~u64{0} << 33;

  bool has(u64 field) const { return bits_ & field; }
  u32 get(u64 field) const { return (bits_ & field) >> std::countr_zero(field); }
  void set(u64 field, u64 value) {
    bits_ = (bits_ & ~field) | (value << std::countr_zero(field) & field);
  }

  u64 bits_ = 0;
};
