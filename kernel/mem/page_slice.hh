// Part of a page that several owners read, such as a socket's output while a card sends it. The
// page is freed with the last slice of it.
#pragma once

#include "kernel/mem/page.hh"

class PageSlice {
 public:
  PageSlice() = default;
  // The caller is one of the page's owners, and the slice becomes another.
  static PageSlice share(std::span<const u8> bytes) {
    Page::containing(bytes.data())->sharers.fetch_add(1, relaxed);
    return PageSlice(bytes);
  }
  PageSlice(PageSlice&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  PageSlice& operator=(PageSlice&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~PageSlice() {
    if (bytes_.data()) let_go(*Page::containing(bytes_.data()));
  }

  std::span<const u8> bytes() const { return bytes_; }

  // For an owner that has no slice.
  static void let_go(Page& page) {
    if (page.sharers.load(acquire)) [[unlikely]] {  // pairs with the others' letting go
      if (page.sharers.fetch_sub(1)) return;
      page.sharers.store(0, relaxed);
    }
    free_page(&page);
  }

 private:
  explicit PageSlice(std::span<const u8> bytes) : bytes_(bytes) {}

  std::span<const u8> bytes_;
};
