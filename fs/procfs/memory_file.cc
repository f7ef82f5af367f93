// /proc/PID/mem. An open file belongs to the address space that its opener was allowed to see, so
// after execve or exit it is empty.
#include <linux/fs.h>

#include "fs/procfs/files.hh"
#include "kernel/ptrace/remote_memory.hh"

namespace proc {
namespace {

class MemoryFile final : public File, public SlabAllocated<MemoryFile> {
 public:
  MemoryFile(int flags, Ref<WeakSpace> space)
      : File(flags, LastClose::kUnobserved), space_(std::move(space)) {}

  Result<size_t> read(IoBuffer& to) override { return transfer(Access::kRead, to, std::nullopt); }
  Result<size_t> write(IoBuffer& from) override {
    return transfer(Access::kWrite, from, std::nullopt);
  }
  Result<size_t> read_at(IoBuffer& to, u64 offset) override {
    return transfer(Access::kRead, to, offset);
  }
  Result<size_t> write_at(IoBuffer& from, u64 offset) override {
    return transfer(Access::kWrite, from, offset);
  }
  Result<u64> seek(i64 offset, int whence) override {
    if (whence != SEEK_SET && whence != SEEK_CUR) return Error(EINVAL);
    u64 position = offset + (whence == SEEK_CUR ? position_.load(relaxed) : 0);
    if (position > INT64_MAX) return Error(EINVAL);
    position_.store(position, relaxed);
    return position;
  }

 private:
  // The bytes pass through the kernel, since a copy from user memory may fault, and so must not
  // run under the other space's lock.
  static Result<> copy_part(AddressSpace& space, Access access, IoBuffer& buffer, u64 address) {
    std::array<u8, kPageSize> page;
    std::span bytes(page.data(), std::min(buffer.remaining(), kPageSize - address % kPageSize));
    IoBuffer ahead = buffer;
    if (access == Access::kWrite)
      TRY(with_retry([&] { return ahead.get(bytes.data(), bytes.size()); }));
    if (!access_by_force(space, access, address, bytes)) return Error(EIO);
    if (access == Access::kRead) TRY(ahead.put(bytes.data(), bytes.size()));
    buffer = ahead;
    return {};
  }

  Result<size_t> transfer(Access access, IoBuffer& buffer, std::optional<u64> offset) {
    Ref<File> held = TRY(hold());
    Ref<AddressSpace> space = space_ ? space_->upgrade() : nullptr;
    u64 start = offset.value_or(position_.load(relaxed));
    Result<> copied;
    while (space && copied && buffer.remaining() > 0) {
      copied = copy_part(*space, access, buffer, start + buffer.done());
      if (buffer.remaining() == 0) break;
      yield_point();
      if (current_task().is_killed()) break;
    }
    if (!offset) position_.store(start + buffer.done(), relaxed);
    return buffer.done_or(copied.error());
  }

  const Ref<WeakSpace> space_;  // null if there was none
  std::atomic<u64> position_ = 0;
};

}  // namespace

Result<Ref<File>> open_memory(int flags, const Subject& subject) {
  AddressSpace* space = TRY(subject.private_space());
  // While a parent waits in vfork, the child has its memory.
  if (!space && subject.task) {
    space = subject.space();
    TRY(subject.check_access());
  }
  // Every program has mapped a file, so its space has a weak reference already.
  return make_ref<MemoryFile>(flags, space ? Ref(*TRY(space->weak_self())) : nullptr);
}

}  // namespace proc
