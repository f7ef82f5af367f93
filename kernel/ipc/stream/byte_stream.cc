#include "kernel/ipc/stream/byte_stream.hh"

#include "kernel/net/socket/parcel.hh"

u8* ByteStream::Chunk::allocate_data(u32 size) {
  if (size <= kLargestSmallChunk) return static_cast<u8*>(allocate_bytes(size));
  Page* page = allocate_page(Use::kObject);
  return page ? page->data() : nullptr;
}

[[gnu::noinline, gnu::flatten]] void ByteStream::Chunk::free_contents() {
  if (parcel) [[unlikely]]
    parcel->discard();
  if (capacity <= sizeof inline_data) return;
  capacity <= kLargestSmallChunk ? free_object(data) : free_page(Page::containing(data));
}

Result<> ByteStream::initialize() {
  tail_ = TRY(or_no_memory(new Chunk(0)));
  head_.store(tail_, relaxed);
  return {};
}

ByteStream::~ByteStream() {
  for (Chunk* chunk = head_.load(relaxed); chunk;) {
    delete std::exchange(chunk, chunk->next.load(relaxed));
  }
}

void ByteStream::discard_all() {
  if (empty()) return;
  Reader reader(*this);
  while (size_t size = reader.front().size()) reader.skip(size);
  reader.commit();
}

[[gnu::noinline, gnu::flatten]] Result<u32> ByteStream::Writer::append_piece(u32 size, Mark mark,
                                                                             IoBuffer& from) {
  Position position = stream_.written_.load(relaxed);
  bool marked = mark.parcel || mark.packet;
  // A small write goes in one chunk, or a reader could take half of it.
  const Chunk& last = *stream_.tail_;
  bool would_split =
      size <= kPageSize && static_cast<u32>(position) - last.start + size > last.capacity;
  if (last.data && (marked || would_split))
    stream_.link(TRY(or_no_memory(new Chunk(position))), position);

  Chunk& chunk = *stream_.tail_;
  if (!chunk.data) {
    if (stream_.seems_backed_up()) stream_.catch_up();
    bool shares_page = !marked && stream_.seems_backed_up();
    if (!chunk.provide(shares_page ? kPageSize : std::min<u32>(size, kPageSize)))
      return Error(ENOMEM);
  }
  u32 used = position - chunk.start;
  size = std::min(size, chunk.capacity - used);
  TRY(stream_.fill_tail(from, chunk.data + used, size, marked || used + size == chunk.capacity,
                        marked ? &mark : nullptr));
  return size;
}

[[gnu::noinline, gnu::flatten]] Result<u32> ByteStream::Writer::append_pages(u32 size,
                                                                             IoBuffer& from) {
  ByteStream& stream = stream_;
  for (u32 pages = 0; pages < size / kPageSize; pages++) {
    Chunk& chunk = *stream.tail_;
    Result<> added = chunk.provide(kPageSize) ? stream.fill_tail(from, chunk.data, kPageSize, true)
                                              : Error(ENOMEM);
    if (!added) return pages ? Result<u32>(pages * kPageSize) : Error(added.error());
  }
  return round_down(size, kPageSize);
}

Result<> ByteStream::Reservation::cover(size_t bytes) {
  for (size_t index = 0; index < 2 * pages_for(bytes); index++) {
    Chunk* chunk = TRY(or_no_memory(new Chunk(0)));
    chunk->next.store(std::exchange(first_, chunk), relaxed);
    if (index % 2 && !chunk->provide(kPageSize)) return Error(ENOMEM);
  }
  return {};
}

Result<> ByteStream::Writer::append_all(IoBuffer& from, Reservation& reserved) {
  auto link_reserved = [&] {
    Chunk* chunk = reserved.take();
    Position position = stream_.written_.load(relaxed);
    chunk->end.store(chunk->start = position, relaxed);
    stream_.link(chunk, position);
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

[[gnu::noinline, gnu::flatten]] Result<> ByteStream::Reader::copy_unmarked(IoBuffer& to) {
  for (size_t wanted = to.remaining(); wanted;) {
    std::span<const u8> bytes = front();
    if (bytes.empty() || chunk_->marked) break;
    size_t count = std::min(bytes.size(), wanted);
    TRY(to.put(bytes.data(), count));
    skip(count);
    wanted -= count;
  }
  return {};
}
