#include "fs/io/io_buffer.hh"

Result<IoBuffer> IoVectors::load(UserIn<iovec> vectors, size_t count) {
  if (count > UIO_MAXIOV) return Error(EINVAL);
  if (count == 0) return IoBuffer();
  if (count > few_.size()) many_ = TRY(HeapArray<iovec>::create(count));
  std::span pieces(count > few_.size() ? many_.data() : few_.data(), count);
  TRY(vectors.read(pieces.data(), count));

  size_t total = 0;
  for (iovec& piece : pieces) {
    if (!is_user_range(reinterpret_cast<u64>(piece.iov_base), piece.iov_len)) [[unlikely]] {
      auto is_negative = [](const iovec& each) { return static_cast<i64>(each.iov_len) < 0; };
      return Error(std::ranges::any_of(pieces, is_negative) ? EINVAL : EFAULT);
    }
    piece.iov_len = std::min<size_t>(piece.iov_len, IoBuffer::kMaxTransfer - total);
    total += piece.iov_len;
  }
  return IoBuffer(reinterpret_cast<u64>(pieces[0].iov_base), pieces[0].iov_len, total,
                  pieces.data() + 1);
}
