// Disks as files. They have no cache: each read and write goes to the disk before it returns.
#include <linux/fs.h>

#include "fs/devfs/devices.hh"
#include "fs/vfs/seekable_file.hh"
#include "kernel/dev/block/batch.hh"
#include "kernel/mem/page.hh"
#include "kernel/sched/mutex.hh"

namespace {

// Held by a write that has to read the rest of a sector first.
Mutex partial_writes;

// Pages that stand for some whole sectors of a disk.
class Bounce : Pinned {
 public:
  static constexpr size_t kLargest = block::Request::kMostSegments * kPageSize;

  // It covers the start of these bytes, and as much of the rest as there is room for.
  Bounce(const block::Device& device, u64 offset, size_t count)
      : device_(device), start_(round_down(offset, device.disk.sector_size)), offset_(offset) {
    u64 wanted = std::min(offset + count, start_ + kLargest);
    for (end_ = start_; end_ < wanted; end_ = std::min(end_ + kPageSize, wanted)) {
      Page* page = allocate_page(Use::kObject);
      if (!page) break;
      pages_.push_back(page);
    }
  }
  ~Bounce() {
    while (Page* page = pages_.pop_front()) free_page(page);
  }

  Result<> read(IoBuffer& to) {
    TRY(transfer(&block::Batch::read));
    return for_each_piece([&](u8* bytes, size_t size) { return to.put_some(bytes, size); });
  }

  Result<> write(IoBuffer& from) {
    std::optional<Holding<Mutex>> locked;
    if ((offset_ | end_) % device_.disk.sector_size != 0) {
      locked.emplace(partial_writes);
      TRY(transfer(&block::Batch::read));
    }
    IoBuffer rest = from;
    TRY(for_each_piece([&](u8* bytes, size_t size) { return rest.get(bytes, size); }));
    TRY(transfer(&block::Batch::write));
    from = rest;
    return {};
  }

 private:
  Result<> transfer(auto operation) {
    if (pages_.empty()) return Error(ENOMEM);
    block::Batch batch(device_);
    for (u64 at = start_, end = round_up(end_, device_.disk.sector_size); Page & page : pages_) {
      (batch.*operation)(at, std::span(page.data(), std::min(kPageSize, end - at)));
      at += kPageSize;
    }
    return batch.finish();
  }

  Result<> for_each_piece(auto copy) {
    for (u64 at = start_; Page & page : pages_) {
      u64 first = std::max(at, offset_);
      TRY(copy(page.data() + (first - at), std::min(at + kPageSize, end_) - first));
      at += kPageSize;
    }
    return {};
  }

  const block::Device& device_;
  const u64 start_, offset_;
  u64 end_;
  PageList pages_;
};

class BlockFile final : public SeekableFile, public SlabAllocated<BlockFile> {
 public:
  static constexpr FileType kType = {.format = S_IFBLK};

  BlockFile(block::Device& device, block::Device::Use use, int flags)
      : SeekableFile(flags, LastClose::kObserved), device_(device), use_(use) {}

  const FileType& file_type() const override { return kType; }

  Result<size_t> read_at(IoBuffer& to, u64 offset) override {
    return transfer(to, offset, &Bounce::read);
  }
  Result<size_t> write_at(IoBuffer& from, u64 offset) override {
    if (from.remaining() > 0 && offset >= device_.size()) return Error(ENOSPC);
    Ref<File> held = TRY(hold());
    size_t written = TRY(transfer(from, offset, &Bounce::write));
    if (flags() & O_DSYNC) TRY(flush_device());
    return written;
  }
  Result<size_t> read(IoBuffer& to) override { return advance(to, &BlockFile::read_at); }
  Result<size_t> write(IoBuffer& from) override { return advance(from, &BlockFile::write_at); }

  Result<> flush_device() override { return block::Batch(device_).flush(); }

  Result<long> ioctl(u32 request, u64 argument) override {
    auto give = [&]<class T>(T value) -> Result<long> {
      TRY(UserOut<T>(argument).store(value));
      return 0;
    };
    switch (request) {
      case BLKGETSIZE64: return give(device_.size());
      case BLKGETSIZE: return give(device_.size() / 512);
      case BLKSSZGET:
      case BLKPBSZGET:
      case BLKIOMIN: return give(device_.disk.sector_size);
      case BLKIOOPT:
      case BLKALIGNOFF: return give(0);
      case BLKROGET: return give(int{device_.disk.is_read_only});
      case BLKFLSBUF: return 0;  // there is no cache to drop
      case BLKDISCARD:
      case BLKZEROOUT: return Error(EOPNOTSUPP);
    }
    return Error(ENOTTY);
  }

 private:
  void closed() override { device_.end_use(use_); }

  Result<u64> locate(i64 offset, int whence) override {
    return whence == SEEK_END ? displace(device_.size(), offset) : Error(EINVAL);
  }

  Result<size_t> advance(IoBuffer& buffer, auto transfer_at) {
    Ref<File> held = TRY(hold());
    u64 start = position();
    size_t moved = TRY((this->*transfer_at)(buffer, start));
    set_position(start + moved);
    return moved;
  }

  Result<size_t> transfer(IoBuffer& buffer, u64 offset, auto step) {
    if (buffer.dont_wait) return Error(EAGAIN);
    Ref<File> held = TRY(hold());
    buffer.limit(device_.size() - std::min(offset, device_.size()));
    while (buffer.remaining() > 0) {
      int error =
          (Bounce(device_, offset + buffer.done(), buffer.remaining()).*step)(buffer).error();
      if (error == EFAULT && is_blocked() && await_blocker()) continue;
      if (!error && interrupted(current_thread(), Interrupt::kFatalSignal)) error = EINTR;
      if (error) return buffer.done_or(error);
    }
    return buffer.done();
  }

  block::Device& device_;
  const block::Device::Use use_;
};

Result<Ref<File>> open_block_device(u32 number, int flags) {
  using enum block::Device::Use;
  block::Device& device = *TRY(find_block_device(number));
  bool writes = (flags & O_ACCMODE) != O_RDONLY;
  if (writes && device.disk.is_read_only) return Error(EROFS);
  auto use = flags & O_EXCL ? kExclusive : writes ? kWrite : kRead;
  TRY(device.begin_use(use));
  Result<Ref<BlockFile>> file = make_ref<BlockFile>(device, use, flags);
  if (!file) device.end_use(use);
  return file;
}

}  // namespace

Result<block::Device*> find_block_device(u32 number) {
  for (block::Device* device = block::Device::first(); device; device = device->next()) {
    if (device_number(device->major, device->minor) == number) return device;
  }
  return Error(ENXIO);
}

Result<> add_block_devices() {
  SpecialNode::open_block_device = open_block_device;
  for (block::Device* device = block::Device::first(); device; device = device->next())
    TRY(add_node(device->name(), S_IFBLK | 0600, device_number(device->major, device->minor)));
  return {};
}

void print_partitions(TextSink& text) {
  if (block::Device::first()) text.append("major minor  #blocks  name\n\n");
  for (block::Device* device = block::Device::first(); device; device = device->next()) {
    text.print("%4u  %7u %10lu ", device->major, device->minor, device->size() / 1024);
    text.append(device->name());
    text.append("\n");
  }
}
