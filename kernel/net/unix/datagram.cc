// Unix datagram and sequenced-packet sockets.
#include "kernel/net/socket/datagram_socket.hh"
#include "kernel/net/unix/unix_socket.hh"

namespace {

constexpr u32 kSendBufferOverhead = 32;  // as on Linux

class UnixDatagramSocket final : public DatagramSocket<UnixSocket, UnixDatagramSocket>,
                                 WaitQueue::Listener,
                                 public SlabAllocated<UnixDatagramSocket> {
 public:
  UnixDatagramSocket(const Parameters& parameters, Ref<UnixDatagramSock> sock)
      : DatagramSocket(parameters, std::move(sock)) {}
  Result<> connect(const SocketAddress& address) override;
  Result<size_t> receive(IoBuffer& to, IncomingMessage& message) override;

 private:
  friend DatagramSocket;
  ~UnixDatagramSocket() override { relay_from(nullptr); }
  UnixDatagramSock& sock() const { return static_cast<UnixDatagramSock&>(Socket::sock()); }
  Result<Ref<UnixSocket>> create_for(UnixSock& accepted, int flags) const override {
    return make_ref<UnixDatagramSocket>(parameters(flags),
                                        Ref(static_cast<UnixDatagramSock&>(accepted)));
  }
  // The peer, if only this socket can send to it.
  Borrowed<UnixDatagramSock> partner() const {
    Borrowed<UnixDatagramSock> peer = sock().peer();
    return peer && peer->peer().get() == &sock() ? peer : nullptr;
  }

  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override;
  Result<> await_room(UnixDatagramSock& target, Ref<UnixDatagramSock>& held, Blocking& blocking);
  void change_peer(Ref<UnixDatagramSock> peer);
  Result<> check_may_send(UnixDatagramSock& target);

  u32 unread() const override {
    return sock().is_datagram() ? sock().datagrams.next_size() : sock().datagrams.total_size();
  }
  u32 unsent() const override {
    Borrowed<UnixDatagramSock> peer = partner();
    return peer ? peer->datagrams.total_cost() : 0;
  }
  u32 input_events() const override { return sock().input_events(); }
  bool peer_has_room() override;
  void options_changed() override {
    UnixSocket::options_changed();
    sock().timestamp_option = options_.timestamp_option();
    if (Borrowed<UnixDatagramSock> peer = partner())
      peer->datagrams.set_capacity(options_.send_buffer);
  }

  // The peer may change while someone polls. So pollers listen on this socket's own sock, and the
  // socket passes on to them what it hears from a peer that it has found full.
  void relay_from(Borrowed<UnixDatagramSock> peer);
  bool notify(u32 events) override;
  Guarded<Ref<UnixDatagramSock>> relayed_;
};

// A datagram socket that is connected hears only from its peer.
Result<> UnixDatagramSocket::check_may_send(UnixDatagramSock& target) {
  if (!sock().is_datagram()) return {};
  if (target.state == Sock::State::kClosed) {
    if (sock().peer().get() == &target) change_peer(nullptr);
    return Error(ECONNREFUSED);
  }
  Borrowed<Sock> welcome = target.peer();
  if (welcome && welcome.get() != &sock()) return Error(EPERM);
  return {};
}

// What the old peer sent is thrown away, and it hears of that.
[[gnu::noinline]] void UnixDatagramSocket::change_peer(Ref<UnixDatagramSock> peer) {
  Borrowed<UnixDatagramSock> old = sock().peer();
  if (old && old.get() != peer.get() && !sock().datagrams.empty()) {
    sock().datagrams.discard_all();
    if (partner()) old->report(ECONNRESET);
  }
  sock().set_peer(std::move(peer));
  options_changed();
  sock().writable.wake_all(kOutputReady);
}

Result<> UnixDatagramSocket::connect(const SocketAddress& address) {
  if (!sock().is_datagram()) return UnixSocket::connect(address);
  Ref<UnixDatagramSock> target;
  if (address.family() != AF_UNSPEC) {
    target = Ref<UnixDatagramSock>::adopt(
        static_cast<UnixDatagramSock*>(TRY(find_target(address)).leak()));
    TRY(check_may_send(*target));
  }
  Ref<File> held = TRY(hold());
  change_peer(std::move(target));
  return {};
}

// `held` keeps the target, if the call has had to wait.
Result<> UnixDatagramSocket::await_room(UnixDatagramSock& target, Ref<UnixDatagramSock>& held,
                                        Blocking& blocking) {
  auto is_broken = [&] { return sock().send_shut || target.receive_shut; };
  for (;;) {
    TRY(check_may_send(target));
    if (is_broken()) return Error(EPIPE);
    if (target.datagrams.has_room()) return {};
    if (!(held = Ref<UnixDatagramSock>::upgrade(&target))) return Error(ECONNREFUSED);
    if (sock().peer().get() == &target) relay_from(&target);
    if (target.datagrams.has_room()) return {};
    TRY(blocking.until(target.datagrams.drained,
                       [&] { return is_broken() || target.datagrams.has_room(); }));
  }
}

// The checks come in Linux's order.
Result<size_t> UnixDatagramSocket::transmit(IoBuffer& from, const OutgoingMessage& message) {
  UnixDatagramSock& sock = this->sock();
  if (!sock.is_datagram()) {
    if (int error = sock.take_error()) return Error(error);
    if (!sock.peer()) return Error(ENOTCONN);
  }
  UnixAncillary ancillary;
  TRY(ancillary.parse(message));
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  bool is_addressed = sock.is_datagram() && message.has_address();
  if (is_addressed) TRY(UnixSock::check_address(*message.to));
  if (!is_addressed && !sock.peer()) return Error(ENOTCONN);
  Blocking blocking(*this, from, options_.send_timeout);
  if (sock.wants_credentials && sock.name().empty()) {
    TRY(blocking.pause());
    TRY(sock.bind_automatically());
  }
  if (from.remaining() > options_.send_buffer - kSendBufferOverhead) return Error(EMSGSIZE);
  if (int error = sock.take_error()) return Error(error);
  if (sock.send_shut) return Error(EPIPE);

  // The caller's cursor stays where it is unless the datagram is sent.
  Datagram* datagram = TRY(Datagram::create(sock.name(), from.remaining()));
  AtExit discard([&] { delete datagram; });
  TRY(IoBuffer(from).get(datagram->payload().data(), from.remaining()));
  Borrowed<UnixDatagramSock> found =
      is_addressed ? TRY(UnixDatagramSock::find(*message.to)) : sock.peer();
  if (!found) return Error(ENOTCONN);
  UnixDatagramSock& target = *found;
  TRY(ancillary.address(sock, target));
  Ref<UnixDatagramSock> held;
  TRY(await_room(target, held, blocking));

  discard.dismiss();
  datagram->ancillary = ancillary.leak();
  target.deliver(datagram);
  from.skip(from.remaining());
  return from.done();
}

Result<size_t> UnixDatagramSocket::receive(IoBuffer& to, IncomingMessage& message) {
  if (!sock().is_datagram() && !sock().peer()) return Error(ENOTCONN);
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  Blocking blocking(*this, to, options_.receive_timeout);
  return sock().receive(to, message, blocking);
}

bool UnixDatagramSocket::peer_has_room() {
  Borrowed<UnixDatagramSock> peer = sock().peer();
  if (!peer || peer->datagrams.has_room()) return true;
  relay_from(peer);
  return peer->datagrams.has_room();
}

[[gnu::noinline]] void UnixDatagramSocket::relay_from(Borrowed<UnixDatagramSock> peer) {
  auto locked = relayed_.lock();
  Ref<UnixDatagramSock>& relayed = *locked;
  if (relayed.get() == peer.get()) return;
  if (relayed) relayed->datagrams.drained.remove(*this);
  relayed = Ref<UnixDatagramSock>::upgrade(peer);
  if (relayed) relayed->datagrams.drained.add(*this);
}

bool UnixDatagramSocket::notify(u32 events) {
  sock().writable.wake_all(events);
  return false;
}

}  // namespace

Result<Ref<Socket>> create_unix_datagram_socket(const Socket::Parameters& parameters) {
  Ref<UnixDatagramSock> sock = TRY(make_ref<UnixDatagramSock>(parameters.type));
  if (parameters.flags & SOCK_UNORDERED) TRY(sock->datagrams.make_unordered());
  return make_ref<UnixDatagramSocket>(parameters, std::move(sock));
}
