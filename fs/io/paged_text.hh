// Text of any length, kept in single pages so that it needs no contiguous memory.
#pragma once

#include "fs/io/io_buffer.hh"
#include "kernel/lib/format.hh"
#include "kernel/mem/page.hh"

class PagedText final : public TextSink {
 public:
  ~PagedText();

  void append(std::string_view text) override;
  // ENOMEM if some text was lost.
  Result<> check_complete() const { return complete_ ? Result<>() : Error(ENOMEM); }
  void swap(PagedText& other);

  // Fills the buffer from `offset` on, or up to the end. It is quick if it goes on from last time.
  Result<> read(IoBuffer& to, u64 offset);

 private:
  Page* page_at(u64 index);

  PageList pages_;
  u64 size_ = 0;
  bool complete_ = true;
  Page* cursor_ = nullptr;
  u64 cursor_index_ = 0;
};
