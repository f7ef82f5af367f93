// Urgent data on stream sockets: MSG_OOB.
#include "kernel/net/socket/sock.hh"

// All but the last byte are ordinary.
Result<size_t> Sock::send_urgent(Sock& peer, IoBuffer& from, OwnedParcel& parcel,
                                 Blocking& blocking) {
  IoBuffer ordinary = from;
  ordinary.limit(from.remaining() - 1);
  from.skip(TRY(send_bytes(peer, ordinary, 0, parcel, blocking)));
  if (from.remaining() > 1) return from.done();

  auto add_last_byte = [&]() -> Result<> {
    auto has_room = [&] { return peer.stream.has_room(1); };
    if (!has_room()) TRY(blocking.until(writable, [&] { return has_room() || send_shut; }));
    if (send_shut) return Error(EPIPE);
    ByteStream::Writer writer(peer.stream);
    u8 byte;
    TRY(IoBuffer(from).get(&byte, 1));
    peer.urgent_count_++;
    Result<u32> added = writer.append(1, {parcel.get(), true}, from);
    if (!added) return peer.urgent_count_--, Error(added.error());
    parcel.leak();
    peer.urgent_byte_ = byte;
    peer.urgent_unread_ = true;
    return {};
  };
  if (Result<> added = add_last_byte(); !added) return from.done_or(added.error());
  peer.readable.wake_all(POLLPRI);
  peer.data_arrived();
  return from.done();
}

Result<size_t> Sock::receive_urgent(IoBuffer& to, IncomingMessage& message) {
  if (wants_urgent_inline || urgent_count_ == 0 || !urgent_unread_) return Error(EINVAL);
  message.result_flags |= to.remaining() ? MSG_OOB : MSG_OOB | MSG_TRUNC;
  size_t size = std::min<size_t>(to.remaining(), 1);
  message.flags& MSG_TRUNC ? to.skip(size) : TRY(to.put(&urgent_byte_, size));
  if (message.from) TRY(message.from.prepare({}));
  if (!(message.flags & MSG_PEEK) && !urgent_unread_.exchange(false)) return Error(EINVAL);
  return to.done();
}

bool Sock::is_at_urgent_byte() {
  if (urgent_count_ != 1) return false;
  ByteStream::Reader reader(stream);
  return !reader.front().empty() && reader.in_packet();
}

u32 Sock::size_before_urgent_byte() {
  ByteStream::Reader reader(stream);
  u32 passed = 0, before = 0;
  while (u32 size = reader.front().size()) {
    if (reader.in_packet()) before = passed;
    reader.skip(size);
    passed += size;
  }
  return before;
}

// Returns whether a reader leaves the byte out. One that a later one has replaced is ordinary.
bool Sock::pass_urgent_byte(bool peek) {
  u32 count = peek ? urgent_count_.load() : urgent_count_--;
  return count == 1 && !wants_urgent_inline;
}

u32 Sock::events_with_urgent_byte() const {
  bool has_ordinary = stream.size() > (wants_urgent_inline ? 0 : 1);
  return (has_ordinary ? kInputReady : 0) | (urgent_unread_ ? POLLPRI : 0);
}
