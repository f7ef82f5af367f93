#include "kernel/net/socket/receive_stream.hh"

namespace {
// A sender lets the receiver start, and other tasks run, after this many bytes.
constexpr size_t kLargestAppend = 16 * kPageSize;
}  // namespace

// Adds what fits. The first buffer carries `ancillary`, and each later one the sender, if given.
[[gnu::flatten]] Result<> ReceiveStream::append(IoBuffer& from, OutgoingAncillary& ancillary,
                                                const ucred* sender) {
  Writer writer(*this);
  for (u32 count = writer.room_for(std::min(from.remaining(), kLargestAppend)); count;) {
    if (sender && !ancillary.get()) TRY(ancillary.name_sender(*sender));
    count -= TRY(writer.append(count, {.attachment = ancillary.get()}, from));
    ancillary.leak();
  }
  return {};
}

Result<size_t> ReceiveStream::send(Sock& sender, IoBuffer& from, int flags,
                                   OutgoingAncillary& ancillary, Blocking& blocking) {
  if (flags & MSG_OOB && from.remaining()) [[unlikely]]
    return send_urgent(sender, from, ancillary, blocking);
  const ucred identity = IncomingAncillary::sender_of(ancillary.get());
  const bool names_sender = sender.wants_credentials || receiver_.wants_credentials;
  auto is_broken = [&] { return sender.send_shut || receiver_.state == Sock::State::kClosed; };

  while (!is_broken()) {
    size_t before = from.done();
    Result<> outcome = append(from, ancillary, names_sender ? &identity : nullptr);
    if (from.done() != before) receiver_.data_ready();
    if (!from.remaining()) return from.done();
    auto can_go_on = [&] { return is_broken() || is_half_empty(); };
    outcome = !outcome      ? blocking.page_in(outcome)
              : has_room(1) ? blocking.pause()
                            : blocking.until(sender.writable, can_go_on);
    if (!outcome) return from.done_or(outcome.error());
  }
  return from.done_or(EPIPE);
}

// Takes what there is, or as much as should be copied without a safe point. Returns true at a
// boundary that one call does not cross: after files, before an urgent byte, and between senders if
// the program wants to know them. A peek ends at once, since it could not find its place again.
[[gnu::flatten]] Result<bool> ReceiveStream::take(IoBuffer& to, int flags,
                                                  IncomingAncillary& received) {
  const bool peek = flags & MSG_PEEK, wants_sender = receiver_.wants_credentials;
  const size_t stop = to.done() + (peek ? to.remaining() : std::min(to.remaining(), kLargestCopy));
  Reader reader(*this);
  AtExit commit([&] {
    if (!peek) reader.commit();
  });
  if (to.remaining() > kPageSize && !wants_sender && !(flags & MSG_TRUNC)) {
    TRY(reader.copy_unmarked(to, stop - to.done()));
    if (to.done() == stop) return peek;
  }
  do {
    std::span<const u8> bytes = reader.front();
    if (bytes.empty()) break;
    if (reader.in_packet()) [[unlikely]] {
      bool is_replaced = !peek && urgent_count_ > 1;
      if ((to.done() && !is_replaced) || !to.remaining()) return true;
      if (urgent_count_ == 1 && !wants_urgent_inline) {
        urgent_count_ -= !peek;
        reader.skip(1);
        continue;
      }
    }
    auto* ancillary = static_cast<Ancillary*>(reader.attachment());
    if (wants_sender && to.done() && received.sender != IncomingAncillary::sender_of(ancillary))
      return true;
    size_t count = std::min(bytes.size(), to.remaining());
    flags& MSG_TRUNC ? to.skip(count) : TRY(to.put(bytes.data(), count));
    if (reader.in_packet()) urgent_count_ -= !peek;
    reader.skip(count);
    if (ancillary) received.collect(*ancillary, peek);
  } while (to.done() < stop && !received.has_files());
  return peek || received.has_files();
}

Result<size_t> ReceiveStream::receive(Sock& sender, IoBuffer& to, IncomingMessage& message,
                                      size_t target, Blocking& blocking) {
  IncomingAncillary received;
  Result<> outcome, named;
  while (outcome) {
    bool ended = receiver_.has_ended();
    if (!empty()) {
      // If the address has nowhere to go, the call fails as it would on Linux, but only peeks.
      if (message.from && !to.done() && !(named = message.from.prepare(sender.name_as_sender())))
        message.flags |= MSG_PEEK;
      const bool peek = message.flags & MSG_PEEK;
      const size_t before = to.done();
      Result<bool> at_boundary = take(to, message.flags, received);
      sender.write_space(*this);
      if (!at_boundary) [[unlikely]] {
        if (peek && is_blocked()) return Error(EFAULT);  // the whole call is run again
        outcome = blocking.page_in(Error(at_boundary.error()));
      } else if (!*at_boundary && to.remaining() && to.done() - before >= kLargestCopy) {
        if (!(outcome = blocking.pause()) || (empty() && to.done() >= target)) break;
      } else if (to.done() >= target || (*at_boundary && to.done())) {
        break;
      } else if (peek) {  // it found only an urgent byte, which stays
        if (ended) break;
        outcome = blocking.until(receiver_.readable,
                                 [&] { return size() != 1 || receiver_.has_ended(); });
      }
    } else if (ended || receiver_.error.load(relaxed)) {
      if (!to.done()) outcome = Error(receiver_.take_error());
      if (ended || to.done()) break;
    } else {
      outcome =
          blocking.until(receiver_.readable, [&] { return !empty() || receiver_.has_ended(); });
    }
  }
  if (!named && (to.done() || outcome)) return Error(named.error());
  if (to.done() || outcome) received.write_to(message, receiver_.wants_credentials);
  return to.done_or(outcome.error());
}
