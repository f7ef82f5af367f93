// Moving bytes and datagrams through ports.
#include "kernel/net/socket/sock.hh"

namespace {
// A sender lets the receiver start, and other tasks run, after this many bytes.
constexpr size_t kLargestGift = 16 * kPageSize;
}  // namespace

// Adds what fits. The first chunk carries the parcel, and each later one the sender, if given.
[[gnu::flatten]] Result<> Sock::give(IoBuffer& from, OwnedParcel& parcel, const ucred* sender) {
  ByteStream::Writer writer(stream);
  for (u32 count = writer.room_for(std::min(from.remaining(), kLargestGift)); count;) {
    if (sender && !parcel.get()) TRY(parcel.renew(*sender));
    count -= TRY(writer.append(count, {.parcel = parcel.get()}, from));
    parcel.leak();
  }
  return {};
}

Result<size_t> Sock::send_bytes(Sock& peer, IoBuffer& from, int flags, OwnedParcel& parcel,
                                Blocking& blocking) {
  if (flags & MSG_OOB && from.remaining()) [[unlikely]]
    return send_urgent(peer, from, parcel, blocking);
  const ucred sender = Delivery::sender_of(parcel.get());
  const bool signs = wants_credentials || peer.wants_credentials;
  auto is_broken = [&] { return send_shut.load(acquire) || peer.state == State::kClosed; };

  while (!is_broken()) {
    size_t before = from.done();
    Result<> outcome = peer.give(from, parcel, signs ? &sender : nullptr);
    if (from.done() != before) peer.data_arrived();
    if (outcome && from.remaining()) {
      auto can_go_on = [&] { return is_broken() || peer.has_ample_room(); };
      outcome = peer.stream.has_room(1) ? blocking.pause() : blocking.until(writable, can_go_on);
    }
    if (!outcome || !from.remaining()) return from.done_or(outcome.error());
  }
  return from.done_or(EPIPE);
}

// Takes what there is. Returns true at a boundary that one call does not cross: after files,
// before an urgent byte, and between senders if the program wants to know them.
[[gnu::flatten]] Result<bool> Sock::take(IoBuffer& to, int flags, Delivery& delivery) {
  const bool peek = flags & MSG_PEEK;
  ByteStream::Reader reader(stream);
  AtExit commit([&] {
    if (!peek) reader.commit();
  });
  if (to.remaining() > kPageSize && !wants_credentials && !(flags & MSG_TRUNC)) {
    TRY(reader.copy_unmarked(to));
    if (!to.remaining()) return peek;
  }
  do {
    std::span<const u8> bytes = reader.front();
    if (bytes.empty()) break;
    if (reader.in_packet()) [[unlikely]] {
      bool is_replaced = !peek && urgent_count_ > 1;
      if ((to.done() && !is_replaced) || !to.remaining()) return true;
      if (pass_urgent_byte(peek)) {
        reader.skip(1);
        continue;
      }
    }
    Parcel* parcel = reader.parcel();
    if (wants_credentials && to.done() && delivery.sender != Delivery::sender_of(parcel))
      return true;
    size_t count = std::min(bytes.size(), to.remaining());
    flags& MSG_TRUNC ? to.skip(count) : TRY(to.put(bytes.data(), count));
    reader.skip(count);
    if (parcel) delivery.collect(parcel, peek);
  } while (to.remaining() && !delivery.has_files());
  return peek || delivery.has_files();
}

Result<size_t> Sock::receive_bytes(Sock& peer, IoBuffer& to, IncomingMessage& message,
                                   size_t target, Blocking& blocking) {
  Delivery delivery;
  Result<> outcome, named;
  while (outcome) {
    bool ended = receive_shut.load(acquire);
    if (!stream.empty()) {
      // If the address has nowhere to go, the call fails as it would on Linux, but only peeks.
      if (message.from && !to.done() && !(named = message.from.prepare(peer.name_as_sender())))
        message.flags |= MSG_PEEK;
      Result<bool> at_boundary = take(to, message.flags, delivery);
      peer.room_made(*this);
      outcome = Error(at_boundary.error());
      if (to.done() >= target || (*at_boundary && to.done())) break;
      if (message.flags & MSG_PEEK && outcome) {  // it found only an urgent byte, which stays
        if (ended) break;
        outcome = blocking.until(readable, [&] { return stream.size() != 1 || receive_shut; });
      }
    } else if (ended || error.load(relaxed)) {
      if (!to.done()) outcome = Error(take_error());
      if (ended || to.done()) break;
    } else {
      outcome = blocking.until(readable, [&] { return !stream.empty() || receive_shut; });
    }
  }
  if (!named && (to.done() || outcome)) return Error(named.error());
  if (to.done() || outcome) delivery.hand_over(message, wants_credentials);
  return to.done_or(outcome.error());
}

void Sock::add_timestamp(const Datagram& datagram, IncomingMessage& message) const {
  int option = timestamp_option;
  if (!option) return;
  Nanoseconds time = datagram.arrival ?: wall_clock_now();
  option == SO_TIMESTAMP ? message.add_control(SOL_SOCKET, option, bytes_of(to_timeval(time)))
                         : message.add_control(SOL_SOCKET, option, bytes_of(to_timespec(time)));
}

Result<> Sock::describe(const Datagram& datagram, IncomingMessage& message) const {
  if (message.from) TRY(message.from.prepare(datagram.sender()));
  add_timestamp(datagram, message);
  return {};
}

[[gnu::always_inline]] inline Result<size_t> Sock::copy_out(Datagram& datagram, IoBuffer& to,
                                                            IncomingMessage& message,
                                                            Delivery& delivery) {
  size_t size = TRY(datagram.copy_out(to, message));
  if (message.from || adds_control || timestamp_option) TRY(describe(datagram, message));
  if (datagram.parcel) delivery.collect(datagram.parcel, message.flags & MSG_PEEK);
  return message.flags & MSG_TRUNC ? datagram.payload().size() : size;
}

Result<size_t> Sock::receive_datagram(IoBuffer& to, IncomingMessage& message, Blocking& blocking) {
  if (blocking.may_wait()) TRY(datagrams.prefer_own_queue(blocking));
  bool slept = false;
  Result<size_t> size = 0;
  Delivery delivery;
  auto use = [&](Datagram& datagram) {
    size = copy_out(datagram, to, message, delivery);
    return static_cast<bool>(size);
  };
  for (;; slept = true) {
    bool ended = receive_shut.load(acquire);
    if (int failure = take_error()) return Error(failure);
    if (datagrams.take(message.flags & MSG_PEEK, use)) break;
    if (ended && (blocking.may_wait() || !is_datagram())) return 0;
    TRY(blocking.until(readable, [&] { return !datagrams.empty() || receive_shut || error; }));
  }
  if ((slept || !size) && !datagrams.empty()) readable.wake_one(kInputReady);
  if (size) delivery.hand_over(message, wants_credentials);
  return size;
}
