// Recovery, from a journal that Abel, Linux or e2fsprogs wrote.
#include "fs/ext4/disk/journal.hh"

namespace ext4 {

class Journal::Replay {
 public:
  explicit Replay(Journal& journal) : journal_(journal), layout_(journal.layout_) {}

  // The first pass finds the end and the revocations, and the second checks each copy. So nothing
  // is written from a journal that is damaged.
  Result<u32> run() {
    copy_ = TRY(HeapArray<u8>::create(kPageSize));
    u32 end = TRY(walk(Pass::kScan, std::nullopt));
    revoked_.truncate(revoked_by_commit_);
    std::ranges::make_heap(revoked_);
    std::ranges::sort_heap(revoked_);
    TRY(walk(Pass::kCheck, end));
    TRY(walk(Pass::kWrite, end));
    TRY(batch_.flush());
    return end;
  }

 private:
  using Superblock = jbd2::Superblock;
  using Tag = jbd2::Tag;
  enum class Pass : u8 { kScan, kCheck, kWrite };
  struct Revoked {
    u64 block;
    u32 transaction;  // counted from the first
    auto operator<=>(const Revoked&) const = default;
  };

  bool has(u32 features) const { return journal_.super_.incompatible & features; }
  bool has_checksums() const { return has(Superblock::kChecksums2 | Superblock::kChecksums3); }
  size_t usable_size() const { return layout_.block_size - (has_checksums() ? sizeof(u32) : 0); }
  u32 sequence() const { return journal_.super_.sequence + transaction_; }
  bool has_sound_checksum(const jbd2::Be32& field) const {
    return !has_checksums() || field == checksum_without(journal_.seed_, journal_.scratch(), field);
  }

  // The log is a ring.
  u32 advance() {
    const Superblock& super = journal_.super_;
    steps_++;
    return std::exchange(next_, next_ + 1 == super.blocks ? u32{super.first_of_log} : next_ + 1);
  }
  Result<> read(u32 block, u8* bytes) {
    batch_.read(journal_.offset_of(block), {bytes, layout_.block_size});
    return batch_.finish();
  }

  // Returns how many transactions it passed. A block with a wrong checksum ends the log, unless a
  // sound commit block follows it.
  Result<u32> walk(Pass pass, std::optional<u32> end) {
    next_ = journal_.super_.start, steps_ = transaction_ = 0;
    for (bool is_sound = true; transaction_ != end && steps_ < journal_.super_.blocks;) {
      TRY(read(advance(), journal_.scratch().data()));
      auto header = journal_.in_scratch<jbd2::Header>();
      if (header.magic != jbd2::kMagic || header.sequence != sequence()) break;
      if (header.kind == jbd2::kCommit) {
        if (!has_sound_checksum(journal_.in_scratch<jbd2::Commit>().checksum)) break;
        if (!is_sound) return layout_.damaged("the journal's transaction", sequence());
        transaction_++;
        revoked_by_commit_ = revoked_.size();
        continue;
      }
      is_sound &= has_sound_checksum(journal_.tail());
      if (header.kind == jbd2::kDescriptor) {
        TRY(pass_copies(pass));
      } else if (header.kind != jbd2::kRevocation) {
        break;
      } else if (pass == Pass::kScan) {
        TRY(note_revocations());
      }
    }
    return transaction_;
  }

  Result<> note_revocations() {
    size_t end = std::min<size_t>(journal_.in_scratch<jbd2::Revocation>().size, usable_size());
    size_t size = has(Superblock::k64Bit) ? sizeof(u64) : sizeof(u32);
    for (size_t at = sizeof(jbd2::Revocation); at + size <= end; at += size) {
      u64 block = size == sizeof(u64) ? u64{journal_.in_scratch<jbd2::Be64>(at)}
                                      : u64{journal_.in_scratch<jbd2::Be32>(at)};
      TRY(revoked_.push_back({block, transaction_}));
    }
    return {};
  }

  bool is_revoked(u64 block) const {
    const Revoked* found = std::ranges::lower_bound(revoked_, Revoked{block, transaction_});
    return found != revoked_.end() && found->block == block;
  }

  Result<> pass_copies(Pass pass) {
    size_t size = has(Superblock::kChecksums3)
                      ? sizeof(Tag)
                      : 8 + (has(Superblock::k64Bit) ? 4 : 0) + (has_checksums() ? 2 : 0);
    for (size_t at = sizeof(jbd2::Header); at + size <= usable_size();) {
      Tag tag{};
      copy_bytes(&tag, &journal_.in_scratch<u8>(at), size);
      u32 place = advance();
      u64 home = join(u32{tag.block_low}, has(Superblock::k64Bit) ? u32{tag.block_high} : 0);
      if (pass != Pass::kScan && !is_revoked(home)) {
        TRY(read(place, copy_.data()));
        TRY(pass == Pass::kCheck ? check_copy(tag, home) : write_copy(tag, home));
      }
      if (tag.flags & Tag::kLast) break;
      at += size + (tag.flags & Tag::kSameUuid ? 0 : sizeof(Superblock::uuid));
    }
    return {};
  }

  Result<> check_copy(const Tag& tag, u64 home) const {
    u32 sum = journal_.checksum_of_copy(copy_.data(), sequence());
    bool is_sound = has(Superblock::kChecksums3)
                        ? tag.checksum == sum
                        : !has_checksums() || tag.old_checksum == static_cast<u16>(sum);
    if (is_sound && home < layout_.blocks && !journal_.blocks.holds(home)) return {};
    return layout_.damaged("the journal's transaction", sequence());
  }

  Result<> write_copy(const Tag& tag, u64 home) {
    if (tag.flags & Tag::kEscaped) *reinterpret_cast<jbd2::Be32*>(copy_.data()) = jbd2::kMagic;
    batch_.write(layout_.offset_of(home), {copy_.data(), layout_.block_size});
    return batch_.finish();
  }

  Journal& journal_;
  const Layout& layout_;
  block::Batch batch_{layout_.device};
  HeapArray<u8> copy_;
  Vector<Revoked> revoked_;
  size_t revoked_by_commit_ = 0;
  u32 next_ = 0, transaction_ = 0;
  u64 steps_ = 0;
};

Result<> Journal::replay() {
  using enum jbd2::Superblock::Incompatible;
  if (super_.start == 0) return {};
  if (super_.incompatible & ~(kRevocations | k64Bit | kChecksums2 | kChecksums3)) {
    layout_.warn("its journal has fast or asynchronous commits, which only e2fsck can replay");
    return Error(EINVAL);
  }
  // One number is left out, since a part of that transaction may be in the log.
  sequence_ += TRY(Replay(*this).run()) + 1;
  return close();
}

}  // namespace ext4
