#include "fs/io/paged_text.hh"

PagedText::~PagedText() {
  while (Page* page = pages_.pop_front()) free_page(page);
}

void PagedText::append(std::string_view text) {
  while (complete_ && !text.empty()) {
    size_t used = size_ % kPageSize;
    if (used == 0) {
      Page* page = allocate_page(Use::kObject);
      complete_ = page != nullptr;
      if (!page) return;
      pages_.push_back(page);
    }
    size_t size = text.copy(pages_.back()->data<char>() + used, kPageSize - used);
    text.remove_prefix(size);
    size_ += size;
  }
}

void PagedText::swap(PagedText& other) {
  PageList own;
  own.take_all_from(pages_);
  pages_.take_all_from(other.pages_);
  other.pages_.take_all_from(own);
  std::swap(size_, other.size_);
  std::swap(complete_, other.complete_);
  cursor_ = other.cursor_ = nullptr;
}

Page* PagedText::page_at(u64 index) {
  if (!cursor_ || index < cursor_index_) cursor_ = pages_.front(), cursor_index_ = 0;
  for (; cursor_index_ < index; cursor_index_++) cursor_ = PageList::after(cursor_);
  return cursor_;
}

Result<> PagedText::read(IoBuffer& to, u64 offset) {
  while (offset < size_ && to.remaining() > 0) {
    size_t skip = offset % kPageSize;
    size_t size = std::min({kPageSize - skip, size_ - offset, to.remaining()});
    TRY(to.put(page_at(offset >> kPageShift)->data() + skip, size));
    offset += size;
  }
  return {};
}
