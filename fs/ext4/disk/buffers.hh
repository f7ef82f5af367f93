// The blocks of metadata that are in memory. Their user keeps calls apart, and all may sleep.
//
// A block that is edited joins the open transaction. Once the journal has it, it waits here until a
// checkpoint writes it to its home. Checkpoints come only between transactions, so one copy serves.
#pragma once

#include "fs/ext4/disk/layout.hh"
#include "kernel/lib/tree.hh"
#include "kernel/mem/page.hh"

namespace ext4 {

struct Buffer : Pinned, SlabAllocated<Buffer> {
  Buffer(u64 block, Page& page) : block(block), page(page) {}
  ~Buffer() { free_page(&page); }

  template <class T = u8>
  T* at(size_t offset = 0) const {
    return reinterpret_cast<T*>(page.data() + offset);
  }

  const u64 block;
  Page& page;
  bool is_in_transaction = false;
  bool is_in_journal = false;
  bool is_verified = false;  // for whoever knows what it should hold
  // For a block of entries, whose checksum is renewed once for each transaction.
  std::optional<u32> seed_of_entries;
  TreeLink<Buffer> by_block;
  ListLink<Buffer> in_transaction;
};

class Buffers : Pinned {
 public:
  using Transaction = List<Buffer, &Buffer::in_transaction>;

  static constexpr size_t kMostClean = 1024;

  explicit Buffers(const Layout& layout) : layout_(layout) {}
  ~Buffers() {
    drop_if([](const Buffer&) { return true; });
  }

  // A buffer stays until trim() or forget(). A miss reads up to `ahead` blocks in all.
  Result<Buffer*> read(u64 block, u64 ahead = 1);
  Buffer* find(u64 block) const;
  Result<Buffer*> edit(u64 block);
  void edit(Buffer& buffer);
  // For a block whose old contents do not matter. It is zeroed.
  Buffer& replace(u64 block);
  // The block has been freed. Returns whether the journal has a copy.
  bool forget(u64 block);
  // Drops those that the disk has, if there are more than this.
  void trim(size_t most);

  const Transaction& transaction() const { return transaction_; }
  size_t transaction_size() const { return transaction_size_; }
  void note_committed();
  // Writes all that the journal has to their homes, and makes that durable.
  Result<> write_home();

 private:
  static bool precedes(const Buffer& one, const Buffer& other) { return one.block < other.block; }
  Buffer& add(u64 block);
  void drop(Buffer& buffer);
  void drop_if(auto is_unwanted) {
    for (Buffer* next = all_.front(); Buffer* buffer = next;) {
      next = all_.after(buffer);
      if (is_unwanted(*buffer)) drop(*buffer);
    }
  }

  const Layout& layout_;
  Tree<Buffer, &Buffer::by_block, precedes> all_;
  Transaction transaction_;
  size_t transaction_size_ = 0, added_since_trim_ = 0;
};

}  // namespace ext4
