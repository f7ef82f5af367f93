// Sending and receiving on Unix stream sockets.
#include "kernel/ipc/unix/unix_socket.hh"

// A blocked sender waits for this, so that it does not wake for every few bytes.
bool UnixStreamSocket::peer_has_room(UnixPort& peer) {
  return peer.stream.has_room(peer.stream.capacity() / 2);
}

// Adds what fits. The first chunk carries the parcel, and each later one the sender, if given.
Result<> UnixStreamSocket::give(UnixPort& peer, IoBuffer& from, OwnedParcel& parcel,
                                const ucred* sender) {
  ByteStream::Writer writer(peer.stream);
  for (u32 count = writer.room_for(from.remaining()); count;) {
    if (sender && !parcel.get()) TRY(parcel.renew(*sender));
    count -= TRY(writer.append(count, {.parcel = parcel.get()}, from));
    parcel.leak();
  }
  return {};
}

Result<size_t> UnixStreamSocket::transmit(IoBuffer& from, const Outgoing& message) {
  UnixPort& port = *port_;
  UnixPort* peer = port.peer().get();  // which stays as long as this socket is open
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  if (message.to) return Error(peer ? EISCONN : EOPNOTSUPP);
  if (!peer) return Error(ENOTCONN);
  OwnedParcel parcel;
  TRY(parcel.pack(message, needs_credentials(*peer)));
  const ucred sender = Delivery::sender_of(parcel.get());

  Blocking blocking(*this, from, options_.send_timeout);
  for (;;) {
    if (port.send_shut.load(acquire)) return from.done_or(EPIPE);
    size_t before = from.done();
    Result<> outcome = give(*peer, from, parcel, needs_credentials(*peer) ? &sender : nullptr);
    if (from.done() != before) peer->readable.wake_all(kInputReady);
    if (outcome && from.remaining()) {
      outcome =
          blocking.until(port.writable, [&] { return port.send_shut || peer_has_room(*peer); });
    }
    if (!outcome || !from.remaining()) return from.done_or(outcome.error());
  }
}

// Takes what there is. Returns true at a boundary that one call does not cross: after files, and
// between senders if the program wants to know them.
Result<bool> UnixStreamSocket::take(IoBuffer& to, bool peek, Delivery& delivery) {
  ByteStream::Reader reader(port_->stream);
  AtExit commit([&] {
    if (!peek) reader.commit();
  });
  do {
    std::span<const u8> bytes = reader.front();
    if (bytes.empty()) break;
    Parcel* parcel = reader.parcel();
    if (port_->wants_credentials && to.done() && delivery.sender != Delivery::sender_of(parcel))
      return true;
    size_t count = std::min(bytes.size(), to.remaining());
    TRY(to.put(bytes.data(), count));
    reader.skip(count);
    if (parcel) delivery.collect(parcel, peek);
  } while (to.remaining() && !delivery.has_files());
  return peek || delivery.has_files();
}

Result<size_t> UnixStreamSocket::receive(IoBuffer& to, Incoming& message) {
  UnixPort& port = *port_;
  UnixPort* peer = port.peer().get();
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  if (!peer) return Error(EINVAL);

  const size_t target = receive_target(to, message);
  Blocking blocking(*this, to, options_.receive_timeout);
  Delivery delivery;
  int error = 0;
  while (!error) {
    bool ended = port.receive_shut.load(acquire);
    if (!port.stream.empty()) {
      Result<bool> at_boundary = take(to, message.flags & MSG_PEEK, delivery);
      if (peer->writable.has_listeners() && peer_has_room(port))
        peer->writable.wake_all(kOutputReady);
      error = at_boundary.error();
      if (to.done() >= target || (*at_boundary && to.done())) break;
    } else if (ended) {
      error = to.done() ? 0 : take_error();
      break;
    } else {
      error =
          blocking.until(port.readable, [&] { return !port.stream.empty() || port.receive_shut; })
              .error();
    }
  }

  if (to.done() && message.from) message.from->assign(peer->name());
  if (to.done() || !error) delivery.hand_over(message, port.wants_credentials);
  return to.done_or(error);
}

Result<size_t> UnixStreamSocket::unread_bytes() {
  if (listening()) return Error(EINVAL);
  return port_->stream.size();
}

size_t UnixStreamSocket::unsent_bytes() {
  Borrowed<UnixPort> peer = port_->peer();
  return peer ? peer->stream.size() : 0;
}
