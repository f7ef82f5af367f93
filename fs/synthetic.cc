#include "fs/synthetic.hh"

#include "fs/seekable_file.hh"

namespace {

// Synthetic numbers have the top bit of 63 set, which no allocated number reaches.
u64 number_in(const Directory& parent, std::string_view name) {
  return (Name(name).hash() ^ hash_word(parent.number(), Name::kHashBits)) | u64{1}
                                                                                 << Name::kHashBits;
}

class GrowingText final : public TextSink {
 public:
  void append(std::string_view text) override {
    if (size_ + text.size() > storage_.size() && !reserve(size_ + text.size())) complete_ = false;
    if (!complete_) return;
    copy_bytes(storage_.data() + size_, text.data(), text.size());
    size_ += text.size();
  }
  void clear() { size_ = 0, complete_ = true; }
  // ENOMEM if some text was lost.
  Result<std::string_view> view() const {
    if (!complete_) return Error(ENOMEM);
    return std::string_view(storage_.data(), size_);
  }

 private:
  Result<> reserve(size_t size) {
    auto larger = TRY(HeapArray<char>::create(std::max(std::bit_ceil(size), kPageSize / 4)));
    copy_bytes(larger.data(), storage_.data(), size_);
    storage_ = std::move(larger);
    return {};
  }

  HeapArray<char> storage_;
  size_t size_ = 0;
  bool complete_ = true;
};

// Reads come from a snapshot, so that a reader with a small buffer sees consistent text.
class OpenSyntheticFile final : public SeekableFile, public SlabAllocated<OpenSyntheticFile> {
 public:
  explicit OpenSyntheticFile(int flags) : SeekableFile(flags) {}

  Result<size_t> read(IoBuffer& to) override {
    Holding locked(position_lock_);
    size_t count = TRY(read_snapshot(to, position()));
    set_position(position() + count);
    return count;
  }
  Result<size_t> read_at(IoBuffer& to, u64 offset) override {
    Holding locked(position_lock_);
    return read_snapshot(to, offset);
  }

  Result<size_t> write(IoBuffer& from) override {
    auto text = TRY(HeapArray<char>::create(kPageSize));
    TRY(from.get(text.data(), std::min(from.remaining(), text.size())));
    Ref<SyntheticFile> held(source());
    TRY(held->store({text.data(), from.done()}));
    return from.done();
  }
  Result<size_t> write_at(IoBuffer& from, u64) override { return write(from); }

 private:
  SyntheticFile& source() const { return static_cast<SyntheticFile&>(*inode()); }

  Result<size_t> read_snapshot(IoBuffer& to, u64 offset) {
    if (offset == 0 || !has_snapshot_) {
      snapshot_.clear();
      has_snapshot_ = false;
      TRY(source().generate(snapshot_));
      has_snapshot_ = true;
    }
    std::string_view text = TRY(snapshot_.view());
    text.remove_prefix(std::min(offset, text.size()));
    TRY(to.put(text.data(), std::min(text.size(), to.remaining())));
    return to.done();
  }

  GrowingText snapshot_;
  bool has_snapshot_ = false;
};

Birth as_directory(Birth birth) {
  birth.links = 2;
  return birth;
}

}  // namespace

Result<Ref<File>> SyntheticFile::open(int flags) { return make_ref<OpenSyntheticFile>(flags); }

SyntheticDirectory::SyntheticDirectory(FileSystem& file_system)
    : Directory(as_directory({&file_system, S_IFDIR | 0555}), nullptr, 0) {}

SyntheticDirectory::SyntheticDirectory(SyntheticDirectory& parent, std::string_view name,
                                       u32 permissions, u32 user, u32 group)
    : Directory(as_directory(parent.birth_of(name, S_IFDIR | permissions, user, group)), &parent,
                0) {
  name_size_ = name.copy(name_.data(), name_.size());
}

Birth SyntheticDirectory::birth_of(std::string_view name, u32 mode, u32 user, u32 group) const {
  return {&file_system(), mode, user, group, 1, number_in(*this, name)};
}

// A scalable inode outlives its last reference by a grace period, so the caller can borrow it.
Result<Borrowed<Inode>> SyntheticDirectory::make_up(Name name) {
  return Borrowed<Inode>(TRY(find(name.text())).get());
}

bool SyntheticDirectory::add_entry(Listing& listing, u64 position, std::string_view name,
                                   u32 type) const {
  return listing.add(position, name, type, number_in(*this, name));
}

// Only directories remember their names.
std::string_view SyntheticDirectory::name_of(const Inode& child, u64) {
  if (!child.is_directory()) return {};
  const auto& directory = static_cast<const SyntheticDirectory&>(child);
  return {directory.name_.data(), directory.name_size_};
}
