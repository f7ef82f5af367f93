#include "kernel/ipc/stream/byte_stream.hh"

#include "kernel/mem/page_slice.hh"
#include "kernel/sched/steps.hh"

u8* ByteStream::Buffer::allocate_data(u32 size) {
  if (size <= kLargestSmallBuffer) return static_cast<u8*>(allocate_bytes(size));
  Page* page = allocate_page(Use::kObject);
  return page ? page->data() : nullptr;
}

[[gnu::noinline, gnu::flatten]] void ByteStream::Buffer::free_contents() {
  if (attachment) [[unlikely]]
    attachment->discard();
  if (capacity <= sizeof inline_data) return;
  if (has_page()) return PageSlice::let_go(*Page::containing(data));
  free_object(capacity == kAdopted ? load_unaligned<void*>(inline_data) : data);
}

Result<> ByteStream::initialize() {
  tail_ = TRY(or_no_memory(new Buffer(0)));
  head_.store(tail_, relaxed);
  return {};
}

ByteStream::~ByteStream() {
  delete_in_steps(head_.load(relaxed), [](Buffer* buffer) { return buffer->next.load(relaxed); });
}

// With both locks, all but the tail can be cut off at once, however many they are.
void ByteStream::discard_all() {
  Buffer *first, *tail;
  if (Holding reading(read_lock_), writing(write_lock_); true) {
    first = head_.exchange(tail = tail_, release);
    read_.store(written_.load(relaxed), release);
  }
  auto unless_tail = [tail](Buffer* buffer) { return buffer == tail ? nullptr : buffer; };
  delete_in_steps(unless_tail(first),
                  [=](Buffer* buffer) { return unless_tail(buffer->next.load(relaxed)); });
}

// The loops below are flattened, and stay out of line so that the fast paths remain small.

[[gnu::noinline, gnu::flatten]] Result<u32> ByteStream::Writer::append_piece(u32 size, Mark mark,
                                                                             IoBuffer& from) {
  Position position = stream_.written_.load(relaxed);
  bool marked = mark.attachment || mark.packet;
  // A small write goes in one buffer, or a reader could take half of it.
  const Buffer& last = *stream_.tail_;
  bool would_split =
      size <= kPageSize && static_cast<u32>(position) - last.start + size > last.capacity;
  if (last.data && (marked || would_split))
    stream_.link(TRY(or_no_memory(new Buffer(position))), position);

  Buffer& buffer = *stream_.tail_;
  if (!buffer.data) {
    if (stream_.seems_backed_up()) stream_.catch_up();
    bool shares_page = !marked && stream_.seems_backed_up();
    if (!buffer.provide(shares_page ? kPageSize : std::min<u32>(size, kPageSize)))
      return Error(ENOMEM);
  }
  u32 used = position - buffer.start;
  size = std::min(size, buffer.capacity - used);
  TRY(stream_.fill_tail(from, buffer.data + used, size, marked || used + size == buffer.capacity,
                        marked ? &mark : nullptr));
  return size;
}

[[gnu::noinline, gnu::flatten]] Result<u32> ByteStream::Writer::append_pages(u32 size,
                                                                             IoBuffer& from) {
  ByteStream& stream = stream_;
  for (u32 pages = 0; pages < size / kPageSize; pages++) {
    Buffer& buffer = *stream.tail_;
    Result<> added = buffer.provide(kPageSize)
                         ? stream.fill_tail(from, buffer.data, kPageSize, true)
                         : Error(ENOMEM);
    if (!added) return pages ? Result<u32>(pages * kPageSize) : Error(added.error());
  }
  return round_down(size, kPageSize);
}

Result<> ByteStream::Writer::adopt(void* object, std::span<u8> bytes) {
  auto written = [&] { return stream_.written_.load(relaxed); };
  if (stream_.tail_->data) stream_.link(TRY(or_no_memory(new Buffer(written()))), written());
  Position end = written() + bytes.size();
  Buffer* next = TRY(or_no_memory(new Buffer(end)));
  Buffer& buffer = *stream_.tail_;
  buffer.data = bytes.data();
  buffer.capacity = Buffer::kAdopted;
  copy_bytes(buffer.inline_data, static_cast<const void*>(&object), sizeof object);
  buffer.end.store(end, release);  // as in fill_tail()
  stream_.link(next, end);
  return {};
}

Result<> ByteStream::Reservation::cover(size_t bytes) {
  for (size_t index = 0; index < 2 * pages_for(bytes); index++) {
    Buffer* buffer = TRY(or_no_memory(new Buffer(0)));
    buffer->next.store(std::exchange(first_, buffer), relaxed);
    if (index % 2 && !buffer->provide(kPageSize)) return Error(ENOMEM);
  }
  return {};
}

Result<> ByteStream::Writer::append_all(IoBuffer& from, Reservation& reserved) {
  auto link_reserved = [&] {
    Buffer* buffer = reserved.take();
    Position position = stream_.written_.load(relaxed);
    buffer->end.store(buffer->start = position, relaxed);
    stream_.link(buffer, position);
  };
  while (from.remaining()) {
    if (append(from.remaining(), {}, from)) continue;
    if (!reserved.first_) return Error(ENOMEM);
    link_reserved();
    TRY(stream_.fill_tail(from, stream_.tail_->data, std::min(from.remaining(), kPageSize), false));
    link_reserved();
  }
  return {};
}

[[gnu::noinline, gnu::flatten]] Result<> ByteStream::Reader::copy_unmarked(IoBuffer& to,
                                                                           size_t most) {
  for (size_t wanted = most; wanted;) {
    std::span<const u8> bytes = front();
    if (bytes.empty() || buffer_->marked) break;
    size_t count = std::min(bytes.size(), wanted);
    TRY(to.put(bytes.data(), count));
    skip(count);
    wanted -= count;
  }
  return {};
}
