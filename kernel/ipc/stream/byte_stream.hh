// The bytes in a pipe or a stream socket: a queue in which readers and writers do not meet until it
// is empty or full.
//
// It is a list of buffers with a lock for each end (Michael and Scott, PODC 1996):
//
//   head_                                tail_
//     v                                    v
//   [..ef] -> [ghijkl] -> [mn] -> ... -> [    ]
//      ^                                  ^
//    read_                              written_
//
// The tail belongs to the writers, and is usually empty. A write gives it just enough memory, fills
// it, and links a new tail after it. A read copies from the head, and frees each buffer that it
// finishes. So a read of earlier data touches no line that a write does. A write publishes its
// bytes by storing the buffer's `end` and then its `next`. A reader loads them in the other order,
// so if it sees a next buffer it has seen all of this one.
//
// Each side keeps its own position on its own line. To tell whether there is room, writers use
// `known_read_`, an old copy of the readers' position. They look at the real one again only when
// the stream seems full, or seems to have kLooseBuffers buffers.
//
// Once that many do wait, the tail gets a whole page and stays the tail until small writes have
// filled it, which bounds the memory that they take. A write that has a Mark keeps a buffer to
// itself even then, so there is a limit on buffers as well as on bytes.
//
// Lock order: the readers' lock, the writers'.
#pragma once

#include "fs/io/io_buffer.hh"
#include "kernel/mem/page.hh"
#include "kernel/sync/spinlock.hh"

class ByteStream : Pinned {
  struct Buffer;

 public:
  // The most that a caller should copy between safe points.
  static constexpr size_t kLargestCopy = 256 * kPageSize;

  // Something that travels with a write's first byte.
  class Attachment {
   public:
    // Its buffer is going. The caller may hold spin locks.
    virtual void discard() = 0;

   protected:
    ~Attachment() = default;
  };
  // What sets one write apart from its neighbours.
  struct Mark {
    Attachment* attachment = nullptr;  // the stream takes it over
    bool packet = false;
  };
  class Reader;
  class Writer;
  class Reservation;

  explicit ByteStream(u32 capacity) : capacity_(capacity) {}
  ~ByteStream();
  Result<> initialize();

  // The common cases: a write of up to a page, and a read that one buffer satisfies. Either each
  // moves all that the caller could want, or it returns false and has moved nothing.
  bool write_fast(IoBuffer& from);
  // It also gives up if, under the readers' lock, `withheld()`.
  bool read_fast(IoBuffer& to, auto withheld);
  bool read_fast(IoBuffer& to);

  // None of these takes a lock or writes. Only size() always reads a line of the other side's.
  bool empty() const {
    // Acquire: these pair with Reader::commit(). If the head has moved, it may have been freed.
    u32 consumed = read_.load(acquire);
    const Buffer* head = head_.load(acquire);
    return !(head->has_bytes_after(consumed) && head == head_.load(acquire)) && size() == 0;
  }
  bool has_room(u32 bytes) const {
    return room_after(known_read_.load(relaxed)) >= bytes ||
           room_after(read_.load(relaxed)) >= bytes;
  }
  bool is_half_empty() const { return has_room(capacity() / 2); }
  u32 size() const {
    Position consumed = read_.load(acquire);  // pairs with Reader::commit()
    // A reader can be ahead of a writer that has yet to count what it added.
    // Acquire: pairs with fill_tail().

    return std::max(0, static_cast<i32>(written_.load(acquire) - consumed));
  }
  u32 room() const { return room_after(read_.load(relaxed)); }
  u32 capacity() const { return capacity_.load(relaxed); }

  void set_capacity(u32 bytes) { capacity_.store(bytes, relaxed); }
  void discard_all();

 private:
  static constexpr u32 kLooseBuffers = 64;    // how many may wait before writes share pages
  static constexpr u32 kMarkedBuffers = 256;  // and how many more, of those that cannot share
  static constexpr u32 kLargestSmallBuffer = 1024;

  // A place in the stream: the bytes before it, plus kOneBuffer for each buffer. In the distance
  // between two places, the two counts do not mix. Buffers keep only the low half.
  using Position = u64;
  static constexpr Position kOneBuffer = u64{1} << 32;

  struct Buffer : SlabAllocated<Buffer> {
    // For `capacity`: the data lies inside an object, which `inline_data` points to.
    static constexpr u16 kAdopted = UINT16_MAX;

    explicit Buffer(u32 position) : start(position), end(position) {}
    ~Buffer() {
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
      // Acquire: pairs with fill_tail().
      return __atomic_load_n(reinterpret_cast<const u32*>(&end), __ATOMIC_ACQUIRE) != position;
    }
    bool has_page() const { return capacity > kLargestSmallBuffer && capacity != kAdopted; }
    static u8* allocate_data(u32 size);
    void free_contents();

    std::atomic<Buffer*> next = nullptr;  // once it is set, the buffer grows no more
    u8* data = nullptr;
    Attachment* attachment = nullptr;
    u32 start;  // the positions of its bytes
    std::atomic<u32> end;
    u16 capacity = 0;
    bool marked = false, packet = false;
    u8 inline_data[28];
  };
  static_assert(sizeof(Buffer) == kCacheLine);

  // None if there are too many bytes, or too many buffers, after that position.
  u32 room_after(Position position) const {
    i64 waiting = written_.load(relaxed) - position;
    i32 bytes = waiting, buffers = (waiting - bytes) >> 32;
    i32 room = capacity() - bytes,
        spare_buffers = capacity() / kPageSize + kMarkedBuffers - buffers;
    return room > 0 && spare_buffers > 0 ? room : 0;
  }

  // These are for a writer, which holds the lock.
  void catch_up() { known_read_.store(read_.load(relaxed), relaxed); }
  bool seems_backed_up() const {
    return static_cast<i64>(written_.load(relaxed) - known_read_.load(relaxed)) >=
           i64{kLooseBuffers * kOneBuffer};
  }
  // Copies bytes to the tail, at `to`, and publishes them. If `finishes`, a new tail follows.
  Result<> fill_tail(IoBuffer& from, u8* to, size_t size, bool finishes,
                     const Mark* mark = nullptr) {
    Buffer* next =
        finishes ? TRY(or_no_memory(new Buffer(tail_->end.load(relaxed) + size))) : nullptr;
    if (!from.get(to, size)) [[unlikely]] {
      delete next;
      return Error(EFAULT);
    }
    Position end = written_.load(relaxed) + size;
    Buffer& buffer = *tail_;
    if (mark)
      buffer.marked = true, buffer.attachment = mark->attachment, buffer.packet = mark->packet;
    buffer.end.store(end, release);
    finishes ? link(next, end) : written_.store(end, release);
    return {};
  }
  void link(Buffer* next, Position end) {
    std::exchange(tail_, next)->next.store(next, release);
    written_.store(end + kOneBuffer, release);
  }

  alignas(kCacheLine) SpinLock read_lock_;
  std::atomic<Buffer*> head_ = nullptr;
  std::atomic<Position> read_ = 0;

  alignas(kCacheLine) SpinLock write_lock_;
  std::atomic<u32> capacity_;
  Buffer* tail_ = nullptr;
  std::atomic<Position> written_ = 0, known_read_ = 0;
};

// Holds the readers' lock and walks over the data. Nothing leaves the stream until commit().
class ByteStream::Reader {
 public:
  // Inlined, as a Writer is, so that the lock checker sees where the lock is taken.
  [[gnu::always_inline]] explicit Reader(ByteStream& stream)
      : holding_(stream.read_lock_),
        stream_(stream),
        buffer_(stream.head_.load(relaxed)),
        position_(stream.read_.load(relaxed)) {}

  // The next contiguous bytes, or none.
  std::span<const u8> front() {
    for (;;) {
      Buffer* next = buffer_->next.load(acquire);  // in this order: pairs with fill_tail()
      u32 size = buffer_->end.load(acquire) - position_;
      if (size) return {buffer_->data + (position_ - buffer_->start), size};
      if (!next) return {};
      buffer_ = next;
    }
  }
  // These describe what front() returned.
  bool in_packet() const { return buffer_->packet; }
  bool may_be_sliced() const { return buffer_->has_page(); }  // see PageSlice
  bool is_marked() const { return buffer_->marked; }
  Attachment* attachment() const { return buffer_->attachment; }
  bool is_last() const {
    Buffer* next = buffer_->next.load(acquire);  // pairs with link()
    return !next || next->end.load(relaxed) == next->start;
  }

  void skip(u32 bytes) { position_ += bytes; }

  // Copies `most` bytes, or fewer if it comes to the end or to a mark.
  Result<> copy_unmarked(IoBuffer& to, size_t most);

  // Takes out what has been skipped.
  void commit() {
    Buffer* next = buffer_->next.load(acquire);  // pairs with link()
    if (next && buffer_->end.load(relaxed) == position_) buffer_ = next;
    Buffer* finished = stream_.head_.load(relaxed);
    stream_.head_.store(buffer_, release);
    Position position = stream_.read_.load(relaxed);
    position += position_ - static_cast<u32>(position);
    for (; finished != buffer_; position += kOneBuffer)
      delete std::exchange(finished, finished->next.load(relaxed));
    stream_.read_.store(position, release);
  }

 private:
  Holding<SpinLock> holding_;
  ByteStream& stream_;
  Buffer* buffer_;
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
  Buffer* take() { return std::exchange(first_, first_->next.exchange(nullptr, relaxed)); }

  Buffer* first_ = nullptr;  // in turn, one with a page and one with none
};

// Holds the writers' lock.
class ByteStream::Writer {
 public:
  [[gnu::always_inline]] explicit Writer(ByteStream& stream)
      : holding_(stream.write_lock_), stream_(stream) {}

  // How many of the wanted bytes fit.
  u32 room_for(size_t wanted) {
    if (stream_.room_after(stream_.known_read_.load(relaxed)) >= wanted) return wanted;
    stream_.catch_up();
    return std::min<size_t>(wanted, stream_.room_after(stream_.known_read_.load(relaxed)));
  }

  // Adds some of `size` bytes, which fit, and returns how many. If this fails, the attachment is
  // still the caller's.
  Result<u32> append(u32 size, Mark mark, IoBuffer& from) {
    bool is_plain = !mark.attachment && !mark.packet && !stream_.tail_->data;
    return is_plain && size >= kPageSize ? append_pages(size, from)
                                         : append_piece(size, mark, from);
  }
  // Adds bytes of the kernel's, whether or not they fit. Only what is not reserved for can fail.
  Result<> append_all(IoBuffer& from, Reservation& reserved);
  // The same, without a copy, for bytes inside an object that the stream then frees.
  Result<> adopt(void* object, std::span<u8> bytes);

 private:
  Result<u32> append_pages(u32 size, IoBuffer& from);
  Result<u32> append_piece(u32 size, Mark mark, IoBuffer& from);

  Holding<SpinLock> holding_;
  ByteStream& stream_;
};

// Each looks before it takes its lock, since finding a stream full or empty must write nothing.
inline bool ByteStream::write_fast(IoBuffer& from) {
  size_t size = from.remaining();
  Position start = written_.load(relaxed), waiting = start - known_read_.load(relaxed);
  if (size - 1 >= kPageSize || waiting / kOneBuffer >= kLooseBuffers ||
      static_cast<u32>(waiting + size) > capacity())
    return false;
  Holding holding(write_lock_);
  Buffer& buffer = *tail_;
  if (buffer.data || buffer.start != static_cast<u32>(start)) return false;
  return buffer.provide(size) && fill_tail(from, buffer.data, size, true);
}

inline bool ByteStream::read_fast(IoBuffer& to, auto withheld) {
  // Acquire: pairs with Reader::commit().
  if (!head_.load(acquire)->has_bytes_after(read_.load(relaxed))) return false;
  Reader reader(*this);
  std::span<const u8> bytes = reader.front();
  if (bytes.empty() || reader.is_marked() || withheld()) return false;
  if (bytes.size() < to.remaining() && !reader.is_last()) return false;
  size_t size = std::min(bytes.size(), to.remaining());
  if (!to.put(bytes.data(), size)) return false;
  reader.skip(size);
  reader.commit();
  return true;
}

inline bool ByteStream::read_fast(IoBuffer& to) {
  return read_fast(to, [] { return false; });
}
