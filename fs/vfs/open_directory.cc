#include "fs/vfs/open_directory.hh"

#include "fs/vfs/directory.hh"

namespace {

// Linux's headers do not export these records. The name follows. The old kind has its type in
// the record's last byte.
struct [[gnu::packed]] RecordHeader {
  u64 number;
  u64 next_position;
  u16 size;
  u8 type;
};
constexpr size_t kRecordOverhead = sizeof(RecordHeader) + 1;  // the terminator
constexpr unsigned kTypeShift = 12;

// Gathers records, and copies them out a batch at a time.
class RecordWriter final : public Listing {
 public:
  RecordWriter(IoBuffer& to, OpenDirectory::Format format, u64 position)
      : to_(to), format_(format), position_(position), delivered_(position) {
    start_batch();
  }

  u64 position() const override { return position_; }

  bool add(u64 position, std::string_view name, u32 type, u64 number) override {
    if (position < position_) return true;
    size_t size = round_up(kRecordOverhead + name.size(), sizeof(u64));
    if (size > room_ && !make_room(size)) return false;

    position_ = position + 1;
    room_ -= size;
    u8* record = std::exchange(next_, next_ + size);
    zero_bytes(record + size - sizeof(u64), sizeof(u64));  // the terminator and the padding
    RecordHeader header = {number, position_, static_cast<u16>(size),
                           static_cast<u8>(type >> kTypeShift)};
    copy_bytes(record, &header, sizeof header);
    copy_bytes(record + sizeof header, name.data(), name.size());
    return true;
  }

  void flush() {
    if (format_ == OpenDirectory::Format::kOld) convert_to_old_format();
    if (to_.put(batch_.data(), next_ - batch_.data())) {
      delivered_ = position_;
    } else {
      error_ = EFAULT;
    }
    start_batch();
  }

  u64 delivered() const { return delivered_; }
  int error() const { return error_; }

 private:
  void start_batch() {
    next_ = batch_.data();
    room_ = error_ ? 0 : std::min(batch_.size(), to_.remaining());
  }
  [[gnu::noinline]] bool make_room(size_t size) {
    flush();
    if (!error_ && size > room_) error_ = EINVAL;
    return !error_;
  }
  [[gnu::cold]] void convert_to_old_format() {
    for (u8* record = batch_.data(); record < next_;) {
      u8* end = record + load_unaligned<RecordHeader>(record).size;
      u8* type = record + offsetof(RecordHeader, type);
      std::rotate(type, type + 1, end);
      record = end;
    }
  }

  IoBuffer& to_;
  const OpenDirectory::Format format_;
  u64 position_, delivered_;
  int error_ = 0;
  u8* next_;
  size_t room_;  // in both the batch and the program's buffer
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
  announce(IN_ACCESS);
  return to.done_or(writer.error());
}
