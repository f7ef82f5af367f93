// Urgent data on stream sockets: MSG_OOB.
#include "kernel/net/socket/receive_stream.hh"

Result<> ReceiveStream::append_urgent(IoBuffer& from, OutgoingAncillary& ancillary) {
  Writer writer(*this);
  u8 byte;
  TRY(IoBuffer(from).get(&byte, 1));
  urgent_count_++;
  Result<u32> added = writer.append(1, {ancillary.get(), true}, from);
  if (!added) return urgent_count_--, Error(added.error());
  ancillary.leak();
  urgent_byte_ = byte;
  urgent_unread_ = true;
  return {};
}

// All but the last byte are ordinary.
Result<size_t> ReceiveStream::send_urgent(Sock& sender, IoBuffer& from,
                                          OutgoingAncillary& ancillary, Blocking& blocking) {
  IoBuffer ordinary = from;
  ordinary.limit(from.remaining() - 1);
  from.skip(TRY(send(sender, ordinary, 0, ancillary, blocking)));
  if (from.remaining() > 1) return from.done();

  auto try_last_byte = [&]() -> Result<> {
    auto can_go_on = [&] { return has_room(1) || sender.send_shut; };
    if (!can_go_on()) TRY(blocking.until(sender.writable, can_go_on));
    return sender.send_shut ? Error(EPIPE) : blocking.page_in(append_urgent(from, ancillary));
  };
  while (from.remaining()) {
    if (Result<> tried = try_last_byte(); !tried) return from.done_or(tried.error());
  }
  receiver_.readable.wake_all(POLLPRI);
  receiver_.data_ready();
  return from.done();
}

Result<size_t> ReceiveStream::receive_urgent(IoBuffer& to, IncomingMessage& message) {
  if (wants_urgent_inline || urgent_count_ == 0 || !urgent_unread_) return Error(EINVAL);
  message.result_flags |= to.remaining() ? MSG_OOB : MSG_OOB | MSG_TRUNC;
  size_t size = std::min<size_t>(to.remaining(), 1);
  message.flags& MSG_TRUNC ? to.skip(size) : TRY(to.put(&urgent_byte_, size));
  if (message.from) TRY(message.from.prepare({}));
  if (!(message.flags & MSG_PEEK) && !urgent_unread_.exchange(false)) return Error(EINVAL);
  return to.done();
}

bool ReceiveStream::is_at_urgent_byte() {
  if (urgent_count_ != 1) return false;
  Reader reader(*this);
  return !reader.front().empty() && reader.in_packet();
}

u32 ReceiveStream::size_before_urgent_byte() {
  Reader reader(*this);
  u32 passed = 0, before = 0;
  while (u32 size = reader.front().size()) {
    if (reader.in_packet()) before = passed;
    reader.skip(size);
    passed += size;
  }
  return before;
}

u32 ReceiveStream::events_with_urgent_byte() const {
  bool has_ordinary = size() > (wants_urgent_inline ? 0 : 1);
  return (has_ordinary ? kInputReady : 0) | (urgent_unread_ ? POLLPRI : 0);
}
