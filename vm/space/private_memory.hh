// Who owns private memory, which fork shares until somebody writes.
//
// A page counts its owners beyond the first. A chunk does the same for those that hold it whole,
// and together they count as one owner of each of its pages. So a chunk costs no more than a page
// to share or drop, until some owner divides it.
#pragma once

#include "kernel/mem/vmstat.hh"
#include "vm/space/contents.hh"

namespace private_page {

// `original` is null for zeros.
inline Page* allocate_copy(const Page* original, MemoryPolicy policy, u64 page, Use use) {
  Page* copy = allocate_contents(policy, page, use);
  if (copy) original ? copy_page(copy->data(), original->data()) : clear_page(copy->data());
  return copy;
}

inline void share(Page& page) { page.sharers.fetch_add(1, relaxed); }

// Acquire: pairs with drop(), so that the last other owner has finished copying it.
inline bool is_exclusive(const Page& page) { return page.sharers.load(acquire) == 0; }

inline void drop(Page& page) {
  if (!is_exclusive(page) && page.sharers.fetch_sub(1) > 0) return;
  vmstat.anonymous_pages.add(-1);
  free_page(&page);
}

}  // namespace private_page

// A chunk is known by its first page.
namespace private_chunk {

// Page::chunk_sharers is the count times kOne, plus this flag.
inline constexpr u32 kDivided = 1, kOne = 2;

inline void share(Page& chunk) { chunk.chunk_sharers.fetch_add(kOne, relaxed); }
inline u32 sharers(const Page& chunk) { return chunk.chunk_sharers.load(relaxed) / kOne; }
// These acquires pair with drop(), as a page's does.
inline bool is_exclusive(const Page& chunk) { return chunk.chunk_sharers.load(acquire) == 0; }

void drop(Page& chunk);

// Trades a claim on the chunk for one on each of its pages.
inline void divide(Page& chunk) {
  if (chunk.chunk_sharers.load(acquire) < kOne) return chunk.chunk_sharers.store(0, relaxed);
  for (Page& page : std::span(&chunk, kChunkPages)) private_page::share(page);
  chunk.chunk_sharers.fetch_or(kDivided);
  drop(chunk);
}

}  // namespace private_chunk
