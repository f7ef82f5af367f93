// What an address space knows about one page, or about a run of identical ones.
#pragma once

#include <linux/mman.h>

#include "vm/private_memory.hh"
#include "vm/view.hh"

// The cores whose page tables may hold a page: exactly, up to two, and beyond that all of them.
class Users {
 public:
  static constexpr unsigned kBits = 20;

  constexpr Users() = default;
  explicit constexpr Users(u32 bits) : bits_(bits) {}
  static constexpr Users all() { return Users(kAll); }
  static constexpr Users only(unsigned core) { return Users(core + 1); }
  constexpr u32 bits() const { return bits_; }

  bool contains(unsigned core) const {
    return first() == core + 1 || second() == core + 1 || bits_ == kAll;
  }
  bool at_most(unsigned core) const { return bits_ == 0 || bits_ == core + 1; }

  void add(Users other) {
    if (bits_ == 0 || other.bits_ == kAll) {
      bits_ = other.bits_;
    } else if (other.bits_ != bits_) {
      other.for_each([&](unsigned core) {
        if (!contains(core)) bits_ = second() ? kAll : bits_ | (core + 1) << kCoreBits;
      });
    }
  }

  void for_each(auto visit) const {
    bool all = bits_ == kAll;
    unsigned count = all ? core_count() : (first() != 0) + (second() != 0);
    for (unsigned i = 0; i < count; i++) visit(all ? i : (i == 0 ? first() : second()) - 1);
  }

 private:
  static constexpr u32 kCoreBits = kBits / 2, kAll = (1 << kBits) - 1;
  static_assert(kMaxCores + 1 < 1 << kCoreBits);

  // Each is a core plus one, or zero.
  unsigned first() const { return bits_ % (1 << kCoreBits); }
  unsigned second() const { return bits_ >> kCoreBits; }

  u32 bits_ = 0;
};

// What to map.
struct Mapping {
  static constexpr u8 kLocked = 1, kOmitOnFork = 2, kWipeOnFork = 4, kNoChunks = 8;

  u8 protection = PROT_NONE;
  PageSource* source = nullptr;  // null for private memory that starts as zeros
  u64 first_index = 0;           // of the page in the source
  bool shared = false;
  bool may_write = true;  // whether mprotect may grant PROT_WRITE
  bool is_stack = false;
  u8 flags = 0;

  bool operator==(const Mapping&) const = default;
};

enum class Access : u8 { kRead = PROT_READ, kWrite = PROT_WRITE, kExecute = PROT_EXEC };

struct PageState {
  enum class Kind : u32 {
    kUnmapped,
    kMapped,
    kStack,      // mapped as far down as the stack's limit
    kLingering,  // unmapped, but some core's page table or TLB may not know yet
  };
  static constexpr unsigned kFlagBits = 5;

  View* view = nullptr;  // null for anonymous memory
  u32 frame = 0;         // of a private page, which takes precedence over the view
  u32 protection : 3 = PROT_NONE;
  Kind kind : 2 = Kind::kUnmapped;
  u32 flags : kFlagBits = 0;  // a Mapping's; for a lingering page, the epoch when it left tables
  u32 is_large : 1 = false;   // part of a large anonymous mapping, which chunks may fill
  u32 is_chunk : 1 = false;   // `frame` starts a chunk, which fills this slot of the array
  u32 user_bits : Users::kBits = 0;  // kept only in a space with threads

  bool mapped() const { return kind == Kind::kMapped || kind == Kind::kStack; }
  bool shared() const { return view && view->shape.shared; }
  Users users() const { return Users(user_bits); }

  // These are for a state with a frame.
  u64 private_pages() const { return is_chunk ? kChunkPages : 1; }
  Page* private_page(u64 page) const { return Page::at_frame(frame + page % private_pages()); }
  bool is_exclusive() const {
    const Page& first = *Page::at_frame(frame);
    return is_chunk ? private_chunk::is_exclusive(first) : private_page::is_exclusive(first);
  }
  void share_frame() const {
    Page& first = *Page::at_frame(frame);
    is_chunk ? private_chunk::share(first) : private_page::share(first);
  }
  void drop_frame() const {
    Page& first = *Page::at_frame(frame);
    is_chunk ? private_chunk::drop(first) : private_page::drop(first);
  }
  void forget_frame() { frame = 0, is_chunk = false; }

  // The radix array calls this as it expands a slot. Only a chunk's pages differ from their parent.
  void divide(auto set_part) const {
    static_assert(kChunkPages == RadixArray<PageState>::kFanOut);
    if (!is_chunk) [[likely]]
      return;
    private_chunk::divide(*Page::at_frame(frame));
    PageState part = *this;
    part.is_chunk = false;
    for (unsigned index = 0; index < kChunkPages; index++, part.frame++) set_part(index, part);
  }

  // The hardware cannot forbid reading a page that it may write or execute.
  bool permits(Access access) const {
    return access == Access::kRead ? protection != PROT_NONE : protection & static_cast<u8>(access);
  }

  void add_user(unsigned core) {
    Users more = users();
    more.add(Users::only(core));
    user_bits = more.bits();
  }

  // What would map `page` like this.
  Mapping mapping_at(u64 page) const {
    Mapping mapping = {.protection = static_cast<u8>(protection),
                       .is_stack = kind == Kind::kStack,
                       .flags = static_cast<u8>(flags)};
    if (view) {
      mapping.source = view->shape.source;
      mapping.first_index = view->index_of(page);
      mapping.shared = view->shape.shared;
      mapping.may_write = view->shape.may_write;
    }
    return mapping;
  }
};
