// The pieces of one transfer to or from a store.
#pragma once

#include "fs/cache/cached_file.hh"

class CachedFile::Run : ::Pinned {
 public:
  // Frees the pages that it has allocated and still owns.
  ~Run() {
    while (Page* page = owned_.pop_front()) free_page(page);
  }

  bool is_full() const { return count_ == kRunPages; }
  size_t bytes() const { return bytes_; }
  Pieces pieces() const { return std::span(pieces_).first(count_); }

  void add(std::span<u8> piece) {
    pieces_[count_++] = piece;
    bytes_ += piece.size();
  }
  // A page whose bytes may then be added. Null if there is no memory.
  Page* allocate(Use use) {
    Page* page = allocate_page(use);
    if (page) owned_.push_back(page);
    return page;
  }
  // Gives up the first that it owns, if there is one.
  Page* take_page() { return owned_.pop_front(); }

 private:
  std::array<std::span<u8>, kRunPages> pieces_;
  size_t count_ = 0, bytes_ = 0;
  PageList owned_;
};

inline size_t bytes_to_end_of_page(u64 offset) { return kPageSize - offset % kPageSize; }
