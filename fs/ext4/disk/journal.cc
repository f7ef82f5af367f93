#include "fs/ext4/disk/journal.hh"

#include "kernel/time/clock.hh"

namespace ext4 {

using jbd2::Superblock;
using jbd2::Tag;

Result<> Journal::read_superblock() {
  constexpr u32 kSmallest = 1024;
  if (!blocks.find(0).first) return layout_.damaged("journal block", 0);
  scratch_ = TRY(HeapArray<u8>::create(kPageSize));
  block::Batch batch(layout_.device);
  batch.read(offset_of(0), scratch());
  TRY(batch.finish());
  super_ = in_scratch<Superblock>();

  bool has_checksum = super_.incompatible & (Superblock::kChecksums2 | Superblock::kChecksums3);
  if (super_.header.magic != jbd2::kMagic || super_.header.kind != jbd2::kSuperblock ||
      super_.block_size != layout_.block_size || super_.blocks < kSmallest ||
      super_.first_of_log == 0 || super_.first_of_log > kSmallest / 2 ||
      super_.start >= super_.blocks || (super_.start && super_.start < super_.first_of_log) ||
      (has_checksum &&
       super_.checksum != checksum_without(~0U, bytes_of(super_), super_.checksum))) {
    return layout_.damaged("journal block", 0);
  }
  for (u64 block = 0; block < super_.blocks; block += blocks.find(block).count) {
    if (!blocks.find(block).first) return layout_.damaged("journal block", block);
  }
  seed_ = checksum(~0U, super_.uuid);
  sequence_ = super_.sequence;
  return {};
}

size_t Journal::tags_per_descriptor() const {
  return (layout_.block_size - sizeof(jbd2::Header) - sizeof super_.uuid - sizeof(u32)) /
         sizeof(Tag);
}

u64 Journal::payload_of(u64 length) const {
  return length - std::min(length, length / tags_per_descriptor() + 2);
}

u32 Journal::checksum_of_copy(const u8* bytes, u32 sequence) const {
  return checksum(checksum(seed_, bytes_of(jbd2::Be32(sequence))), {bytes, layout_.block_size});
}

Result<> Journal::write_superblock(u32 start) {
  super_.start = start;
  super_.sequence = sequence_;
  super_.compatible = super_.compatible & ~Superblock::kOldChecksums;
  super_.incompatible = Superblock::kRevocations | Superblock::k64Bit | Superblock::kChecksums3;
  super_.checksum_kind = Superblock::kCrc32c;
  super_.checksum = checksum_without(~0U, bytes_of(super_), super_.checksum);
  std::ranges::fill(scratch(), 0);
  in_scratch<Superblock>() = super_;
  block::Batch batch(layout_.device);
  batch.write(offset_of(0), scratch());
  return batch.flush();
}

Result<> Journal::restart() { return write_superblock(head_ = super_.first_of_log); }
Result<> Journal::close() { return write_superblock(0); }

void Journal::begin_block(jbd2::Kind kind) {
  zero_bytes(scratch_.data(), layout_.block_size);
  in_scratch<jbd2::Header>() = {jbd2::kMagic, kind, sequence_};
}

// Writes a descriptor, and as many blocks as that can describe. Returns the first of the others.
Result<Buffer*> Journal::write_described(block::Batch& batch, Buffer* first) {
  auto for_each = [&](auto visit) {
    Buffer* buffer = first;
    for (size_t index = 0; buffer && index < tags_per_descriptor(); index++) {
      size_t offset = sizeof(jbd2::Header) + index * sizeof(Tag) + (index ? sizeof super_.uuid : 0);
      visit(*buffer, in_scratch<Tag>(offset));
      buffer = Buffers::Transaction::after(buffer);
    }
    return buffer;
  };

  // A copy must not look like one of the journal's own blocks.
  begin_block(jbd2::kDescriptor);
  Tag* last = nullptr;
  for_each([&](Buffer& buffer, Tag& tag) {
    bool is_escaped = *buffer.at<jbd2::Be32>() == jbd2::kMagic;
    if (is_escaped) *buffer.at<u32>() = 0;
    tag = {.block_low = buffer.block,
           .old_checksum = 0,
           .flags = (is_escaped ? Tag::kEscaped : 0) | (last ? Tag::kSameUuid : 0),
           .block_high = buffer.block >> 32,
           .checksum = checksum_of_copy(buffer.at(), sequence_)};
    last = &tag;
  });
  last->flags = last->flags | Tag::kLast;
  copy_bytes(&in_scratch<u8>(sizeof(jbd2::Header) + sizeof(Tag)), &super_.uuid, sizeof super_.uuid);
  tail() = checksum(seed_, scratch());

  batch.write(offset_of(head_++), scratch());
  for_each([&](Buffer& buffer, Tag&) {
    batch.write(offset_of(head_++), {buffer.at(), layout_.block_size});
  });
  Result<> written = batch.finish();
  Buffer* rest = for_each([](Buffer& buffer, Tag& tag) {
    if (tag.flags & Tag::kEscaped) *buffer.at<jbd2::Be32>() = jbd2::kMagic;
  });
  TRY(written);
  return rest;
}

Result<> Journal::commit(const Buffers::Transaction& transaction) {
  block::Batch batch(layout_.device);
  for (Buffer* next = transaction.front(); next;) next = TRY(write_described(batch, next));
  // This one also covers the files' data, which must be there before anything points to it.
  if (!(kChecked && plants_missing_flush)) TRY(batch.flush());

  begin_block(jbd2::kCommit);
  auto& record = in_scratch<jbd2::Commit>();
  record.seconds = seconds_of(timestamp_now());
  record.nanoseconds = nanoseconds_of(timestamp_now());
  record.checksum = checksum(seed_, scratch());
  sequence_++;
  return batch.write_durably(offset_of(head_++), scratch());
}

}  // namespace ext4
