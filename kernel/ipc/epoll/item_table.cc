#include "kernel/ipc/epoll/item_table.hh"

[[gnu::noinline]] Result<> EpollItemTable::grow() {
  constexpr size_t kFirstSize = 16, kSplitsAtOnce = 512;
  if (!unsplit_) {
    auto larger = HeapArray<EpollItem*>::create(std::max(kFirstSize, 2 * buckets_.size()));
    if (!larger) return buckets_.size() ? Result<>() : Error(ENOMEM);
    old_ = std::exchange(buckets_, larger.take());
    if (!(unsplit_ = old_.size())) std::ranges::fill(buckets_, nullptr);
  }
  for (size_t splits = 0; unsplit_ && splits < kSplitsAtOnce; splits++) {
    EpollItem* chain = old_[--unsplit_];
    buckets_[unsplit_] = buckets_[unsplit_ + half()] = nullptr;
    while (EpollItem* item = chain) {
      chain = std::exchange(item->next_in_bucket, nullptr);
      link_to(item->file, item->fd) = item;
    }
  }
  if (!unsplit_) old_ = {};
  return {};
}
