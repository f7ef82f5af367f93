#include "kernel/ipc/byte_stream.hh"

#include "kernel/ipc/socket/parcel.hh"

u8* ByteStream::Chunk::allocate_data(u32 size) {
  if (size <= kLargestSmallChunk) return static_cast<u8*>(allocate_bytes(size));
  Page* page = allocate_page(Use::kObject);
  return page ? page->data() : nullptr;
}

[[gnu::noinline]] void ByteStream::Chunk::free_contents() {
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
  u32 position = stream_.written_.bytes.load(relaxed);
  bool marked = mark.parcel || mark.packet;
  if (marked && stream_.tail_->data) stream_.link(TRY(or_no_memory(new Chunk(position))));

  Chunk& chunk = *stream_.tail_;
  if (!chunk.data) {
    if (stream_.seems_backed_up()) stream_.catch_up();
    bool shares_page = !marked && stream_.seems_backed_up();
    if (!chunk.provide(shares_page ? kPageSize : std::min<u32>(size, kPageSize)))
      return Error(ENOMEM);
  }
  u32 used = position - chunk.start;
  size = std::min(size, chunk.capacity - used);
  TRY(stream_.fill_tail(from, used, size, marked || used + size == chunk.capacity,
                        marked ? &mark : nullptr));
  return size;
}
