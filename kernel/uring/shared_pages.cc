#include "kernel/uring/shared_pages.hh"

#include "kernel/sched/pacer.hh"

namespace uring {

SharedPages::~SharedPages() {
  for (size_t index = 0; index < count_; index++) free_page(page(index));
}

Result<> SharedPages::allocate(size_t bytes) {
  pages_ = TRY(HeapArray<u8*>::create(pages_for(bytes)));
  for (Pacer pacer(64); count_ < pages_.size(); pacer.step()) {
    Page* page = TRY(or_no_memory(allocate_zeroed_page(Use::kObject)));
    pages_[count_++] = page->data();
  }
  return {};
}

}  // namespace uring
