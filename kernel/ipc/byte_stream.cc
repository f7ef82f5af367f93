#include "kernel/ipc/byte_stream.hh"

#include "kernel/ipc/socket/parcel.hh"

ByteStream::Chunk::~Chunk() {
  if (parcel) parcel->discard();
  if (capacity <= sizeof inline_data) return;
  capacity <= kLargestSmallChunk ? free_object(data) : free_page(Page::containing(data));
}

Result<> ByteStream::Chunk::provide(u32 size) {
  if (size <= sizeof inline_data) {
    data = inline_data;
  } else if (size <= kLargestSmallChunk) {
    data = static_cast<u8*>(TRY(or_no_memory(allocate_bytes(size))));
  } else {
    data = TRY(or_no_memory(allocate_page(Use::kObject)))->data();
  }
  capacity = std::min<u32>(size, kPageSize);
  return {};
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

Result<> ByteStream::Writer::close_tail() {
  Position written = stream_.written_.load(relaxed);
  link(TRY(or_no_memory(new Chunk(written.bytes))), written);
  stream_.written_.store(written, release);
  return {};
}
