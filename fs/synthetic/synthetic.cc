#include "fs/synthetic/synthetic.hh"

#include <asm/ioctls.h>

#include "fs/io/paged_text.hh"
#include "fs/vfs/seekable_file.hh"

namespace {

// Synthetic numbers have the top bit of 63 set, which no allocated number reaches.
u64 number_in(const Directory& parent, std::string_view name) {
  return (Name(name).hash() ^ hash_word(parent.number(), Name::kHashBits)) | u64{1}
                                                                                 << Name::kHashBits;
}

// Reads come from a snapshot, so that a reader with a small buffer sees consistent text.
class OpenSyntheticFile final : public SeekableFile, public SlabAllocated<OpenSyntheticFile> {
 public:
  explicit OpenSyntheticFile(int flags) : SeekableFile(flags) {}

  Result<size_t> read(IoBuffer& to) override { return read_snapshot(to, std::nullopt); }
  Result<size_t> read_at(IoBuffer& to, u64 offset) override { return read_snapshot(to, offset); }

  Result<size_t> write(IoBuffer& from) override {
    auto text = TRY(HeapArray<char>::create(kPageSize));
    TRY(from.get(text.data(), std::min(from.remaining(), text.size())));
    Ref<SyntheticFile> held(source());
    TRY(held->store({text.data(), from.done()}));
    return from.done();
  }
  Result<size_t> write_at(IoBuffer& from, u64) override { return write(from); }

  // As for any regular file, whose size here is zero.
  Result<long> ioctl(u32 request, u64 argument) override {
    if (request != FIONREAD) return Error(ENOTTY);
    TRY(UserOut<int>(argument).store(-static_cast<int>(position())));
    return 0;
  }

 private:
  SyntheticFile& source() const { return static_cast<SyntheticFile&>(*inode()); }

  // With no offset, it uses the position.
  Result<size_t> read_snapshot(IoBuffer& to, std::optional<u64> offset) {
    constexpr size_t kLongestRead = 1 << 21;  // which bounds the work under the lock
    if (to.remaining() == 0) return 0;
    Ref<File> held = TRY(hold());
    PagedText text;
    bool renew = offset.value_or(position()) == 0 || !has_snapshot_.load(relaxed);
    if (renew) {
      TRY(source().generate(text));
      TRY(text.check_complete());
    }

    Holding locked(position_lock_);
    if (renew) snapshot_.swap(text);
    has_snapshot_.store(true, relaxed);
    to.limit(kLongestRead);
    Result<> copied = snapshot_.read(to, offset.value_or(position()));
    if (!offset) set_position(position() + to.done());
    return to.done_or(copied.error());
  }

  PagedText snapshot_;
  std::atomic<bool> has_snapshot_ = false;
};

}  // namespace

Result<Ref<File>> SyntheticFile::open(int flags) {
  TRY(check_open(flags));
  return make_ref<OpenSyntheticFile>(flags);
}

InodeAttributes SyntheticDirectory::attributes_of(std::string_view name, u32 mode) const {
  return {&superblock(), mode, 0, 0, S_ISDIR(mode) ? 2U : 1U, number_in(*this, name)};
}

// A scalable inode outlives its last reference by a grace period, so the caller can borrow it. One
// that has something mounted on it must be the same each time, and its mount keeps it.
Result<Borrowed<Dentry>> SyntheticDirectory::lookup_uncached(Name name) {
  Ref<Inode> child = TRY(find(name.text()));
  if (Borrowed<Inode> point = superblock().find_mount_point(child->number()))
    return Borrowed(&point->dentry);
  TRY(child->dentry.set_name(*this, name));
  return Borrowed(&child->dentry);
}

bool SyntheticDirectory::list_entry(Listing& listing, u64 position, std::string_view name,
                                    u32 type) const {
  return listing.add(position, name, type, number_in(*this, name));
}
