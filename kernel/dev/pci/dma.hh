// Memory that a device reads and writes.
#pragma once

#include "kernel/mem/page.hh"

// Zeroed, physically contiguous and aligned to a page. It is kept for good.
template <class T>
Result<T*> allocate_for_device() {
  Page* block = TRY(or_no_memory(allocate_block(std::bit_width(pages_for(sizeof(T)) - 1))));
  return ::new (block->data()) T{};
}
