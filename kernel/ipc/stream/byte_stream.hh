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

#include "fs/io/io_buffer.hh"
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
  class Reservation;

  explicit ByteStream(u32 capacity) : capacity_(capacity) {}
  ~ByteStream();
  Result<> initialize();

  // The common cases, for a fraction of what a Writer or a Reader costs. Either each moves all that
  // the caller could want, or it returns false and has moved nothing.
  bool add_at_once(IoBuffer& from);
  // It also gives up if, under the readers' lock, `withheld()`.
  bool remove_at_once(IoBuffer& to, auto withheld);

  // None of these takes a lock or writes. Only size() always reads a line of the other side's.
  bool empty() const {
    u32 consumed = progress_.load(acquire);
    const Chunk* head = head_.load(acquire);
    return !(head->has_bytes_after(consumed) && head == head_.load(acquire)) && size() == 0;
  }
  bool has_room(u32 bytes) const {
    return room_after(known_progress_.load(relaxed)) >= bytes ||
           room_after(progress_.load(relaxed)) >= bytes;
  }
  u32 size() const {
    Position consumed = progress_.load(acquire);
    // A reader can be ahead of a writer that has yet to count what it added.
    return std::max(0, static_cast<i32>(written_.load(acquire) - consumed));
  }
  u32 room() const { return room_after(progress_.load(acquire)); }
  u32 capacity() const { return capacity_.load(relaxed); }

  void set_capacity(u32 bytes) { capacity_.store(bytes, relaxed); }
  void discard_all();

 private:
  static constexpr u32 kLooseChunks = 64;    // how many may wait before writes share pages
  static constexpr u32 kMarkedChunks = 256;  // and how many more, of those that cannot share
  static constexpr u32 kLargestSmallChunk = 1024;

  // A place in the stream: the bytes before it, plus kChunk for each chunk. In the distance between
  // two places, the two counts do not mix. Chunks keep only the low half.
  using Position = u64;
  static constexpr Position kChunk = u64{1} << 32;

  struct Chunk : SlabAllocated<Chunk> {
    explicit Chunk(u32 position) : start(position), end(position) {}
    ~Chunk() {
      if (marked || capacity > sizeof inline_data) free_contents();
    }
    // At most a page.
    bool provide(u32 size) {
      data = size <= sizeof inline_data ? inline_data : allocate_data(size);
      capacity = data ? size : 0;
      return data;
    }
    // A reader may free the head meanwhile. Its memory stays mapped, and the head has then moved.
    [[gnu::no_sanitize_address]] bool has_bytes_after(u32 position) const {
      return __atomic_load_n(reinterpret_cast<const u32*>(&end), __ATOMIC_ACQUIRE) != position;
    }
    static u8* allocate_data(u32 size);
    void free_contents();

    std::atomic<Chunk*> next = nullptr;  // once it is set, the chunk grows no more
    u8* data = nullptr;
    Parcel* parcel = nullptr;
    u32 start;
    std::atomic<u32> end;
    u16 capacity = 0;
    bool marked = false, packet = false;
    u8 inline_data[28];
  };
  static_assert(sizeof(Chunk) == kCacheLine);

  u32 room_after(Position progress) const {
    i64 waiting = written_.load(relaxed) - progress;
    i32 bytes = waiting, chunks = (waiting - bytes) >> 32;
    i32 room = capacity() - bytes, spare_chunks = capacity() / kPageSize + kMarkedChunks - chunks;
    return room > 0 && spare_chunks > 0 ? room : 0;
  }

  // These are for a writer, which holds the lock.
  void catch_up() { known_progress_.store(progress_.load(acquire), relaxed); }
  bool seems_backed_up() const {
    return static_cast<i64>(written_.load(relaxed) - known_progress_.load(relaxed)) >=
           i64{kLooseChunks * kChunk};
  }
  // Copies bytes to the tail, at `to`, and publishes them. If `finishes`, a new tail follows.
  Result<> fill_tail(IoBuffer& from, u8* to, size_t size, bool finishes,
                     const Mark* mark = nullptr) {
    Chunk* next =
        finishes ? TRY(or_no_memory(new Chunk(tail_->end.load(relaxed) + size))) : nullptr;
    if (!from.get(to, size)) [[unlikely]] {
      delete next;
      return Error(EFAULT);
    }
    Position end = written_.load(relaxed) + size;
    Chunk& chunk = *tail_;
    if (mark) chunk.marked = true, chunk.parcel = mark->parcel, chunk.packet = mark->packet;
    chunk.end.store(end, release);
    finishes ? link(next, end) : written_.store(end, release);
    return {};
  }
  void link(Chunk* next, Position end) {
    std::exchange(tail_, next)->next.store(next, release);
    written_.store(end + kChunk, release);
  }

  alignas(kCacheLine) SpinLock read_lock_;
  std::atomic<Chunk*> head_ = nullptr;
  std::atomic<Position> progress_ = 0;

  alignas(kCacheLine) SpinLock write_lock_;
  std::atomic<u32> capacity_;
  Chunk* tail_ = nullptr;
  std::atomic<Position> written_ = 0, known_progress_ = 0;
};

// Each looks before it takes its lock, since finding a stream full or empty must write nothing.
inline bool ByteStream::add_at_once(IoBuffer& from) {
  size_t size = from.remaining();
  Position start = written_.load(relaxed), waiting = start - known_progress_.load(relaxed);
  if (size - 1 >= kPageSize || waiting / kChunk >= kLooseChunks ||
      static_cast<u32>(waiting + size) > capacity())
    return false;
  Holding holding(write_lock_);
  Chunk& chunk = *tail_;
  if (chunk.data || chunk.start != static_cast<u32>(start)) return false;
  return chunk.provide(size) && fill_tail(from, chunk.data, size, true);
}

inline bool ByteStream::remove_at_once(IoBuffer& to, auto withheld) {
  if (!head_.load(acquire)->has_bytes_after(progress_.load(relaxed))) return false;
  Holding holding(read_lock_);
  Chunk& chunk = *head_.load(relaxed);
  Chunk* next = chunk.next.load(acquire);  // in this order: pairs with fill_tail()
  u32 end = chunk.end.load(acquire), position = progress_.load(relaxed);
  size_t size = end - position, wanted = to.remaining();
  if (end == position || chunk.marked || withheld()) return false;
  if (wanted != size) {
    if (wanted < size) size = wanted, next = nullptr;
    if (next && next->end.load(relaxed) != end) return false;
  }
  if (!to.put(chunk.data + (position - chunk.start), size)) return false;
  if (next) {
    head_.store(next, release);
    size += kChunk;
    delete &chunk;
  }
  progress_.store(progress_.load(relaxed) + size, release);
  return true;
}

// Holds the readers' lock and walks over the data. Nothing leaves the stream until commit().
class ByteStream::Reader {
 public:
  [[gnu::always_inline]] explicit Reader(ByteStream& stream)
      : holding_(stream.read_lock_),
        stream_(stream),
        chunk_(stream.head_.load(relaxed)),
        position_(stream.progress_.load(relaxed)) {}

  // The next contiguous bytes, or none.
  std::span<const u8> front() {
    for (;;) {
      Chunk* next = chunk_->next.load(acquire);  // in this order: pairs with fill_tail()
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

  // Copies until `to` is full, or the next chunk is marked or missing.
  Result<> copy_unmarked(IoBuffer& to);

  void commit() {
    Chunk* next = chunk_->next.load(acquire);
    if (next && chunk_->end.load(relaxed) == position_) chunk_ = next;
    Chunk* finished = stream_.head_.load(relaxed);
    stream_.head_.store(chunk_, release);
    Position progress = stream_.progress_.load(relaxed);
    progress += position_ - static_cast<u32>(progress);
    for (; finished != chunk_; progress += kChunk)
      delete std::exchange(finished, finished->next.load(relaxed));
    stream_.progress_.store(progress, release);
  }

 private:
  Holding<SpinLock> holding_;
  ByteStream& stream_;
  Chunk* chunk_;
  u32 position_;
};

// Memory in hand for bytes that must not be lost, since they will have left their source.
class ByteStream::Reservation : Pinned {
 public:
  ~Reservation() {
    while (first_) delete take();
  }
  Result<> cover(size_t bytes);

 private:
  friend class Writer;
  Chunk* take() { return std::exchange(first_, first_->next.exchange(nullptr, relaxed)); }

  Chunk* first_ = nullptr;  // in turn, one with a page and one with none
};

// Holds the writers' lock.
class ByteStream::Writer {
 public:
  [[gnu::always_inline]] explicit Writer(ByteStream& stream)
      : holding_(stream.write_lock_), stream_(stream) {}

  // How many of the wanted bytes fit.
  u32 room_for(size_t wanted) {
    if (stream_.room_after(stream_.known_progress_.load(relaxed)) >= wanted) return wanted;
    stream_.catch_up();
    return std::min<size_t>(wanted, stream_.room_after(stream_.known_progress_.load(relaxed)));
  }

  // Adds some of `size` bytes, which fit, and returns how many. If this fails, the parcel is still
  // the caller's.
  Result<u32> append(u32 size, Mark mark, IoBuffer& from) {
    bool is_plain = !mark.parcel && !mark.packet && !stream_.tail_->data;
    return is_plain && size >= kPageSize ? append_pages(size, from)
                                         : append_piece(size, mark, from);
  }
  // Adds bytes of the kernel's, whether or not they fit. Only what is not reserved for can fail.
  Result<> append_all(IoBuffer& from, Reservation& reserved);

 private:
  Result<u32> append_pages(u32 size, IoBuffer& from);
  Result<u32> append_piece(u32 size, Mark mark, IoBuffer& from);

  Holding<SpinLock> holding_;
  ByteStream& stream_;
};
