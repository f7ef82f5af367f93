#include "fs/vfs/open_directory.hh"

#include "fs/vfs/directory.hh"

namespace {

// Linux's headers do not export these records. Both kinds start so, and then have the name and
// the type: the type comes first in the current kind, and in the last byte of the old.
struct [[gnu::packed]] RecordHeader {
  u64 number;
  u64 next_position;
  u16 size;
};
constexpr size_t kRecordOverhead = sizeof(RecordHeader) + 2;  // the type and the terminator
constexpr unsigned kTypeShift = 12;

// Gathers records, and copies them out a batch at a time.
class RecordWriter final : public Listing {
 public:
  RecordWriter(IoBuffer& to, OpenDirectory::Format format, u64 position)
      : to_(to), format_(format), position_(position), delivered_(position) {}

  u64 position() const override { return position_; }

  bool add(u64 position, std::string_view name, u32 type, u64 number) override {
    if (position < position_) return true;
    size_t size = round_up(kRecordOverhead + name.size(), sizeof(u64));
    if (used_ + size > batch_.size()) flush();
    if (!error_ && used_ + size > to_.remaining()) error_ = EINVAL;
    if (error_) return false;

    position_ = position + 1;
    u8* record = &batch_[used_];
    used_ += size;
    zero_bytes(record + size - sizeof(u64), sizeof(u64));
    RecordHeader header = {number, position_, static_cast<u16>(size)};
    copy_bytes(record, &header, sizeof header);
    bool old = format_ == OpenDirectory::Format::kOld;
    u8* text = record + sizeof header + !old;
    copy_bytes(text, name.data(), name.size());
    text[name.size()] = 0;
    record[old ? size - 1 : sizeof header] = type >> kTypeShift;
    return true;
  }

  void flush() {
    if (to_.put(batch_.data(), std::exchange(used_, 0))) {
      delivered_ = position_;
    } else {
      error_ = EFAULT;
    }
  }

  u64 delivered() const { return delivered_; }
  int error() const { return error_; }

 private:
  IoBuffer& to_;
  const OpenDirectory::Format format_;
  u64 position_, delivered_;
  int error_ = 0;
  size_t used_ = 0;
  std::array<u8, 2048> batch_;
};

}  // namespace

Result<size_t> OpenDirectory::read_entries(IoBuffer& to, Format format) {
  constexpr size_t kLongestRead = 1 << 16;  // which bounds the work under the lock
  auto& directory = static_cast<Directory&>(*inode());
  if (directory.is_removed()) return Error(ENOENT);
  to.limit(kLongestRead);
  Holding locked(position_lock_);
  RecordWriter writer(to, format, position());
  if (writer.add(0, ".", S_IFDIR, directory.number()) &&
      writer.add(1, "..", S_IFDIR, directory.parent().number())) {
    TRY(directory.list(writer));
  }
  writer.flush();
  set_position(writer.delivered());
  note_access();
  return to.done_or(writer.error());
}
