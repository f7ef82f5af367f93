#include "kernel/mem/surplus.hh"

#include "kernel/mem/pool.hh"

void Surplus::keep(Page* block) {
  if (!pool::has_plenty(block->node)) return pool::give_block(block);
  blocks_.push_front(block);
  size_++;
}

bool Surplus::return_batch() {
  std::array<Page*, 64> storage;  // any safe point may come here, so the frame is kept small
  for (unsigned visits = kSanitized ? 1 : 4; visits > 0 && due_ > 0; visits--) {
    std::span batch(storage.data(), std::min(due_, storage.size()));
    for (Page*& block : batch) blocks_.remove(block = blocks_.back());
    size_ -= batch.size();
    due_ -= batch.size();
    unused_ -= std::min(unused_, batch.size());
    pool::give_blocks(batch, batch[0]->order);
  }
  return due_ > 0;
}
