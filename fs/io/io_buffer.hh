// The bytes of one read or write: a cursor over a program's buffer, its iovecs, or kernel memory.
#pragma once

#include <linux/uio.h>

#include "kernel/arch/mmu/user.hh"
#include "kernel/lib/string.hh"
#include "kernel/mem/slab.hh"

class IoBuffer {
 public:
  static constexpr size_t kMaxTransfer = 0x7ffff000;  // as on Linux

  // EFAULT if it does not lie in user space.
  static Result<IoBuffer> of_user(u64 address, size_t size) {
    if (!is_user_range(address, size)) return Error(EFAULT);
    size = std::min(size, kMaxTransfer);
    return IoBuffer(address, size, size, nullptr);
  }
  static IoBuffer of_kernel(std::span<u8> bytes) {
    return {reinterpret_cast<u64>(bytes.data()), bytes.size(), bytes.size(), nullptr};
  }
  // The pieces have `size` bytes in all, which are good only until the next safe point.
  static IoBuffer of_borrowed(const iovec* pieces, size_t size) {
    IoBuffer buffer(reinterpret_cast<u64>(pieces->iov_base), pieces->iov_len, size, pieces + 1);
    buffer.is_borrowed = true;
    return buffer;
  }
  IoBuffer() = default;

  size_t remaining() const { return size_ - done_; }
  size_t done() const { return done_; }
  // What remains, as a transfer that has not begun.
  IoBuffer rest() const { return {address_, piece_, remaining(), next_}; }
  // Of the next byte, in a buffer that has one piece.
  u64 address() const { return address_; }

  // Each moves `count` bytes, at most remaining(), or fails with EFAULT and does not advance.
  Result<> put(const void* from, size_t count) { return advance(count, Put{from}); }
  Result<> put_zeros(size_t count) { return advance(count, PutZeros()); }
  Result<> get(void* to, size_t count) { return advance(count, Get{to}); }
  // The same, but a failure has moved the bytes before the bad address, and advanced over them.
  Result<> put_some(const void* from, size_t count) { return advance_some(count, Put{from}); }
  Result<> put_some_zeros(size_t count) { return advance_some(count, PutZeros()); }
  Result<> get_some(void* to, size_t count) { return advance_some(count, Get{to}); }

  void skip(size_t count) {
    static_cast<void>(advance(count, [](void*, size_t, size_t) { return true; }));
  }
  // Leaves at most `count` bytes remaining.
  void limit(size_t count) { size_ = done_ + std::min(count, remaining()); }

  // What a call returns when it meets an error: the bytes moved so far, if there are any.
  Result<size_t> done_or(int error) const {
    if (done_ == 0 && error != 0) return Error(error);
    return done_;
  }

  // From MSG_DONTWAIT or RWF_NOWAIT. A file that would sleep tests File::may_wait().
  bool dont_wait = false;
  // Only pipes and memory files are given such a buffer, and they then pass no safe point.
  bool is_borrowed = false;

 private:
  friend class IoVectors;
  IoBuffer(u64 address, size_t piece, size_t size, const iovec* next)
      : address_(address), piece_(piece), size_(size), next_(next) {}

  // Each copies `size` bytes at a place in the buffer, `skip` bytes into the transfer.
  struct Put {
    const void* from;
    bool operator()(void* to, size_t skip, size_t size) const {
      return copy_user_bytes(to, static_cast<const u8*>(from) + skip, size);
    }
  };
  struct PutZeros {
    bool operator()(void* to, size_t, size_t size) const { return zero_user_bytes(to, size); }
  };
  struct Get {
    void* to;
    bool operator()(void* from, size_t skip, size_t size) const {
      return copy_user_bytes(static_cast<u8*>(to) + skip, from, size);
    }
  };

  Result<> advance(size_t count, auto copy) {
    ASSERT(count <= remaining());
    if (count > piece_) [[unlikely]]
      return advance_across_pieces(count, copy);
    if (!copy(reinterpret_cast<void*>(address_), 0, count)) return Error(EFAULT);
    address_ += count, piece_ -= count, done_ += count;
    return {};
  }

  Result<> advance_some(size_t count, auto copy) {
    if (advance(count, copy)) [[likely]]
      return {};
    return advance_to_bad_address(count, copy);
  }
  [[gnu::cold, gnu::noinline]] Result<> advance_to_bad_address(size_t count, auto copy) {
    return advance_in_runs<true>(count, copy);
  }

  [[gnu::noinline]] Result<> advance_across_pieces(size_t count, auto copy) {
    IoBuffer rest = *this;
    TRY(rest.advance_in_runs<false>(count, copy));
    *this = rest;
    return {};
  }

  // A run ends with its piece, and with kByPages also with the program's page.
  template <bool kByPages>
  Result<> advance_in_runs(size_t count, auto copy) {
    for (size_t moved = 0; moved < count;) {
      if (piece_ == 0) {
        address_ = reinterpret_cast<u64>(next_->iov_base);
        piece_ = next_++->iov_len;
      }
      size_t size = std::min(count - moved, piece_);
      if (kByPages) size = std::min(size, kPageSize - address_ % kPageSize);
      if (!copy(reinterpret_cast<void*>(address_), moved, size)) return Error(EFAULT);
      address_ += size, piece_ -= size, done_ += size, moved += size;
    }
    return {};
  }

  u64 address_ = 0;
  size_t piece_ = 0;  // contiguous bytes at address_
  size_t size_ = 0;
  size_t done_ = 0;
  const iovec* next_ = nullptr;
};

// A program's array of iovecs, copied and checked. It must outlive the buffer that it returns.
class IoVectors : Pinned {
 public:
  Result<IoBuffer> load(UserIn<iovec> vectors, size_t count);

 private:
  std::array<iovec, UIO_FASTIOV> few_;
  HeapArray<iovec> many_;
};
