// Pipes and FIFOs.
//
// A read and a write of a pipe that holds data share no written line: see ByteStream. Nor do the
// last closes of its two ends, because each side's count has a line of its own and the pipe's
// references are scalable.
//
// A read or a write wakes one sleeper of the other side. A call that has slept wakes the next, if
// it leaves data or room behind.
#pragma once

#include "fs/vfs/special_node.hh"
#include "kernel/ipc/stream/byte_stream.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/setting.hh"

// The most that an ordinary user may ask for, as on Linux.
inline constinit Setting most_pipe_capacity(1 << 20, kPageSize, i64{1} << 31);

class Pipe final : public Refcounted, public SlabAllocated<Pipe> {
 public:
  static constexpr u32 kDefaultCapacity = 16 * kPageSize;

  // The readers or the writers.
  struct alignas(kCacheLine) Side {
    // Acquire: pairs with leave(), so that all that the side wrote is visible.
    bool gone() const { return files.load(acquire) == 0; }

    std::atomic<u32> files = 0;
    std::atomic<u32> opens = 0;  // ever
    WaitQueue waiters;           // where the other side waits for this one
  };

  static Result<Ref<Pipe>> create();
  Pipe();
  ~Pipe() override {
    if (anonymous_inode) anonymous_inode->unref();
  }

  // Counts a file in, or out.
  void join(const File& end);
  void leave(const File& end);

  // Only sleepers hear these, since nothing new has happened.
  void wake_next_reader() {
    if (!stream.empty()) writers.waiters.wake_one(0);
  }
  void wake_next_writer() {
    if (stream.has_room(1)) readers.waiters.wake_one(0);
  }

  Ref<SpecialNode> node;  // of a FIFO
  Inode* anonymous_inode = nullptr;
  const u64 number;
  const u32 user, group;

  Side readers, writers;
  // A splice has taken a copy of the first bytes, and other readers must wait for it.
  alignas(kCacheLine) std::atomic<bool> is_splicing = false;
  ByteStream stream{kDefaultCapacity};
};

class PipeEnd final : public File, public SlabAllocated<PipeEnd> {
 public:
  static constexpr FileType kType = {.format = S_IFIFO};

  PipeEnd(Ref<Pipe> pipe, int flags);
  Pipe& pipe() const { return *pipe_; }

  const FileType& file_type() const override { return kType; }
  Result<size_t> read(IoBuffer& to) override;
  Result<size_t> write(IoBuffer& from) override;
  u32 poll(Poller* poller) override;
  Result<long> ioctl(u32 request, u64 argument) override;
  Result<long> fcntl(int command, u64 argument) override;
  Identity identity() const override;
  Result<Ref<File>> reopen(int flags) override;

  // Returns false at the end of the file.
  Result<bool> await_data(Blocking& blocking);
  // If there are no readers it raises SIGPIPE, and fails.
  Result<> await_room(Blocking& blocking, u32 bytes);
  // Waits as opening a FIFO does.
  Result<> await_other_side();

 private:
  Inode*& anonymous_inode_slot() override { return pipe_->anonymous_inode; }
  void closed() override { pipe_->leave(*this); }
  Result<bool> wait_for_data(Blocking& blocking);
  Result<> wait_for_room(Blocking& blocking, u32 bytes);
  Result<size_t> read_slowly(IoBuffer& to);
  Result<size_t> write_slowly(IoBuffer& from);
  Result<> read_some(IoBuffer& to);
  Result<> write_some(IoBuffer& from, u32 at_least);

  alignas(kCacheLine) Ref<Pipe> pipe_;  // away from the count of descriptors
  // The other side's count of opens, if that side was absent when this end was opened.
  std::optional<u32> opened_alone_;
};
