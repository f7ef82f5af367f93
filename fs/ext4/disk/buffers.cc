#include "fs/ext4/disk/buffers.hh"

#include "fs/ext4/disk/insist.hh"

namespace ext4 {

Buffer* Buffers::find(u64 block) const {
  Buffer* found = all_.last_that([block](const Buffer& buffer) { return buffer.block <= block; });
  return found && found->block == block ? found : nullptr;
}

// A commit is what lets dirty pages go, so it may take the last reserve.
Buffer& Buffers::add(u64 block) {
  Page* page = insist([] { return or_no_memory(allocate_page(Use::kKernel)); });
  Buffer* buffer = insist([&] { return or_no_memory(new Buffer(block, *page)); });
  all_.insert(buffer);
  added_since_trim_++;
  return *buffer;
}

void Buffers::drop(Buffer& buffer) {
  if (buffer.is_in_transaction) {
    transaction_.remove(&buffer);
    transaction_size_--;
  }
  all_.remove(&buffer);
  delete &buffer;
}

Result<Buffer*> Buffers::read(u64 block, u64 ahead) {
  if (Buffer* found = find(block)) return found;
  if (memory_is_short()) ahead = 1;
  block::Batch batch(layout_.device);
  u64 end = block;
  for (; end < block + ahead && !find(end); end++)
    batch.read(layout_.offset_of(end), {add(end).at(), layout_.block_size});
  if (batch.finish()) return find(block);
  while (end > block) drop(*find(--end));
  return ahead > 1 ? read(block) : Error(EIO);
}

Result<Buffer*> Buffers::edit(u64 block) {
  Buffer* buffer = TRY(read(block));
  edit(*buffer);
  return buffer;
}

void Buffers::edit(Buffer& buffer) {
  if (std::exchange(buffer.is_in_transaction, true)) return;
  transaction_.push_back(&buffer);
  transaction_size_++;
}

Buffer& Buffers::replace(u64 block) {
  Buffer& buffer = *(find(block) ?: &add(block));
  zero_bytes(buffer.at(), layout_.block_size);
  buffer.is_verified = true;
  buffer.seed_of_entries = {};
  edit(buffer);
  return buffer;
}

bool Buffers::forget(u64 block) {
  Buffer* buffer = find(block);
  if (!buffer) return false;
  bool is_in_journal = buffer->is_in_journal;
  drop(*buffer);
  return is_in_journal;
}

void Buffers::trim(size_t most) {
  if (added_since_trim_ <= most) return;
  drop_if([](const Buffer& buffer) { return !buffer.is_in_transaction && !buffer.is_in_journal; });
  added_since_trim_ = 0;
}

void Buffers::note_committed() {
  while (Buffer* buffer = transaction_.pop_front()) {
    buffer->is_in_transaction = false;
    buffer->is_in_journal = true;
  }
  transaction_size_ = 0;
}

Result<> Buffers::write_home() {
  ASSERT(transaction_.empty());
  block::Batch batch(layout_.device);
  for (Buffer* buffer = all_.front(); buffer; buffer = all_.after(buffer)) {
    if (buffer->is_in_journal)
      batch.write(layout_.offset_of(buffer->block), {buffer->at(), layout_.block_size});
  }
  TRY(batch.flush());
  for (Buffer* buffer = all_.front(); buffer; buffer = all_.after(buffer))
    added_since_trim_ += std::exchange(buffer->is_in_journal, false);
  return {};
}

}  // namespace ext4
