// The buffer of a pipe or a stream socket: a queue of bytes in which readers and writers do not
// meet until it is empty or full.
//
// It is a list of chunks, with a lock for each end (Michael and Scott, PODC 1996). The last chunk
// belongs to the writers. A write fills it and links an empty one after it, so a read of earlier
// data touches no line that the write does. Writers remember how far the readers had got, and look
// again only when the stream seems to have filled up.
//
// A chunk has room for just the write that fills it, until many are waiting. Then small writes
// share a page, which bounds the memory that they take.
#pragma once

#include "fs/io_buffer.hh"
#include "kernel/mem/page.hh"
#include "kernel/sync/spinlock.hh"

class Parcel;

class ByteStream : Pinned {
  struct Chunk;

 public:
  // What sets one write apart from its neighbours.
  struct Mark {
    Parcel* parcel = nullptr;  // travels with the first byte; the stream takes it over
    bool packet = false;
  };
  class Reader;
  class Writer;

  explicit ByteStream(u32 capacity) : capacity_(capacity) {}
  ~ByteStream();
  Result<> initialize();

  // None of these takes a lock or writes. Only size() always reads a line of the other side's.
  bool empty() const {
    // A reader may free the chunk meanwhile. Its memory stays mapped, and the head has then moved.
    u32 consumed = progress_.load(acquire).bytes;
    const Chunk* head = head_.load(acquire);
    if (head->end.load(acquire) != consumed && head == head_.load(acquire)) return false;
    return size() == 0;
  }
  bool has_room(u32 bytes) const {
    return room_after(known_progress_.load(relaxed)) >= bytes ||
           room_after(progress_.load(relaxed)) >= bytes;
  }
  u32 size() const {
    u32 consumed = progress_.load(acquire).bytes;
    // A reader can be ahead of a writer that has yet to count what it added.
    return std::max(0, static_cast<i32>(written_.load(acquire).bytes - consumed));
  }
  u32 capacity() const { return capacity_.load(relaxed); }

  void set_capacity(u32 bytes) { capacity_.store(bytes, relaxed); }
  void discard_all();

 private:
  static constexpr u32 kLooseChunks = 64;    // how many may wait before writes share pages
  static constexpr u32 kMarkedChunks = 256;  // and how many more, of those that cannot share
  static constexpr u32 kLargestSmallChunk = 1024;

  // A place in the stream. Both counts wrap around.
  struct alignas(u64) Position {
    u32 bytes = 0, chunks = 0;
  };

  struct Chunk : SlabAllocated<Chunk> {
    explicit Chunk(u32 position) : start(position), end(position) {}
    ~Chunk();
    Result<> provide(u32 size);

    std::atomic<Chunk*> next = nullptr;  // once it is set, the chunk grows no more
    u8* data = nullptr;
    Parcel* parcel = nullptr;
    u32 start;
    std::atomic<u32> end;
    u16 capacity = 0;
    bool packet = false;
    u8 inline_data[29];
  };
  static_assert(sizeof(Chunk) == kCacheLine);

  u32 room_after(Position progress) const {
    Position written = written_.load(relaxed);
    i32 room = capacity() - (written.bytes - progress.bytes);
    i32 spare_chunks = capacity() / kPageSize + kMarkedChunks - (written.chunks - progress.chunks);
    return room > 0 && spare_chunks > 0 ? room : 0;
  }

  alignas(kCacheLine) SpinLock read_lock_;
  std::atomic<Chunk*> head_ = nullptr;
  std::atomic<Position> progress_;

  alignas(kCacheLine) SpinLock write_lock_;
  std::atomic<u32> capacity_;
  Chunk* tail_ = nullptr;
  std::atomic<Position> written_, known_progress_;
};

// Holds the readers' lock and walks over the data. Nothing leaves the stream until commit().
class ByteStream::Reader {
 public:
  explicit Reader(ByteStream& stream)
      : holding_(stream.read_lock_),
        stream_(stream),
        chunk_(stream.head_.load(relaxed)),
        position_(stream.progress_.load(relaxed).bytes) {}

  // The next contiguous bytes, or none.
  std::span<const u8> front() {
    for (;;) {
      // Acquire, in this order: pairs with Writer::append().
      Chunk* next = chunk_->next.load(acquire);
      u32 size = chunk_->end.load(acquire) - position_;
      if (size) return {chunk_->data + (position_ - chunk_->start), size};
      if (!next) return {};
      chunk_ = next;
    }
  }
  // These describe what front() returned.
  bool in_packet() const { return chunk_->packet; }
  Parcel*& parcel() const { return chunk_->parcel; }

  void skip(u32 bytes) { position_ += bytes; }

  void commit() {
    Chunk* next = chunk_->next.load(acquire);
    if (next && chunk_->end.load(relaxed) == position_) chunk_ = next;
    Chunk* finished = stream_.head_.load(relaxed);
    stream_.head_.store(chunk_, relaxed);
    u32 chunks = stream_.progress_.load(relaxed).chunks;
    for (; finished != chunk_; chunks++)
      delete std::exchange(finished, finished->next.load(relaxed));
    stream_.progress_.store({position_, chunks}, release);
  }

 private:
  Holding<SpinLock> holding_;
  ByteStream& stream_;
  Chunk* chunk_;
  u32 position_;
};

// Holds the writers' lock.
class ByteStream::Writer {
 public:
  explicit Writer(ByteStream& stream) : holding_(stream.write_lock_), stream_(stream) {}

  // How many of the wanted bytes fit.
  u32 room_for(size_t wanted) {
    if (stream_.room_after(stream_.known_progress_.load(relaxed)) >= wanted) return wanted;
    catch_up();
    return std::min<size_t>(wanted, stream_.room_after(stream_.known_progress_.load(relaxed)));
  }

  // Adds some of `size` bytes, which fit, and returns how many. If this fails, the parcel is still
  // the caller's.
  Result<u32> append(u32 size, Mark mark, IoBuffer& from) {
    bool marked = mark.parcel || mark.packet;
    if (marked && stream_.tail_->data) [[unlikely]]
      TRY(close_tail());
    Chunk& chunk = *stream_.tail_;
    if (!chunk.data) TRY(chunk.provide(marked || !is_backed_up() ? size : kPageSize));

    Position written = stream_.written_.load(relaxed);
    u32 used = written.bytes - chunk.start;
    size = std::min(size, chunk.capacity - used);
    written.bytes += size;
    Chunk* next = nullptr;
    if (marked || used + size == chunk.capacity) next = TRY(or_no_memory(new Chunk(written.bytes)));
    if (!from.get(chunk.data + used, size)) [[unlikely]] {
      delete next;
      return Error(EFAULT);
    }

    if (marked) chunk.parcel = mark.parcel, chunk.packet = mark.packet;
    chunk.end.store(written.bytes, release);
    if (next) link(next, written);
    stream_.written_.store(written, release);
    return size;
  }

 private:
  void catch_up() { stream_.known_progress_.store(stream_.progress_.load(acquire), relaxed); }
  bool is_backed_up() {
    auto many_wait = [&] {
      u32 finished = stream_.known_progress_.load(relaxed).chunks;
      return stream_.written_.load(relaxed).chunks - finished >= kLooseChunks;
    };
    return many_wait() && (catch_up(), many_wait());
  }
  void link(Chunk* next, Position& written) {
    written.chunks++;
    std::exchange(stream_.tail_, next)->next.store(next, release);
  }
  Result<> close_tail();

  Holding<SpinLock> holding_;
  ByteStream& stream_;
};
