// The free memory that a core keeps beyond its cache.
//
// A program that frees much memory often wants as much again soon. Through the pool, every such
// core of a node would meet on its lock. So while the node has plenty, a core keeps all that it
// frees. Whatever then lies unused for a whole period is due to go back, and so is everything once
// the node no longer has plenty. A core goes on ticking while it has a surplus.
#pragma once

#include "kernel/mem/page.hh"

// Of one size of block.
class Surplus {
 public:
  // In blocks. Any core may ask.
  size_t size() const { return size_; }

  // The block is of this core's node, and has its order set. It may go to the pool instead.
  void keep(Page* block);
  Page* take() {
    if (size_ == 0) return nullptr;
    size_--;
    unused_ = std::min(unused_, size_);
    due_ = std::min(due_, size_);
    return blocks_.pop_front();
  }

  void end_period() { due_ = unused_, unused_ = size_; }
  void make_all_due() { due_ = size_; }
  // Gives the pool a few hundred of the blocks that are due. Returns whether it left any.
  bool return_batch();

 private:
  PageList blocks_;  // the latest first
  size_t size_ = 0;
  size_t unused_ = 0;  // the fewest that it has had in this period
  size_t due_ = 0;
};
