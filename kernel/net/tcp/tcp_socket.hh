// TCP sockets.
#pragma once

#include "kernel/net/inet/inet_socket.hh"
#include "kernel/net/socket/stream_socket.hh"
#include "kernel/net/tcp/tcp_sock.hh"
#include "kernel/time/timer.hh"

class TcpSocket final : public StreamSocket<InetSocket, TcpSock>, public SlabAllocated<TcpSocket> {
 public:
  TcpSocket(const Parameters& parameters, Ref<TcpSock> sock)
      : StreamSocket(parameters, std::move(sock)) {
    options_.send_buffer = kDefaultSendBuffer;
    options_.receive_buffer = TcpSock::kDefaultWindow;
  }

  Result<> connect(const SocketAddress& address) override;
  Result<> peer_address(SocketAddress& address) override {
    return sock().tcp_state() == kTcpClose ? Error(ENOTCONN) : InetSocket::peer_address(address);
  }
  Result<> listen(unsigned backlog) override;
  Result<Ref<Socket>> accept(int flags, AddressOut& peer) override;
  Result<> shut_down(bool receiving, bool sending) override;
  Result<> get_option(int level, int name, const OptionOut& value) override;
  Result<> set_option(int level, int name, const OptionIn& value) override;
  Result<long> ioctl(u32 request, u64 argument) override;
  u32 unread() const override {
    ReceiveStream& stream = sock().stream;
    bool stops_early = stream.has_urgent_byte() && !stream.wants_urgent_inline;
    return stops_early ? stream.size_before_urgent_byte() : sock().unread();
  }
  u32 unsent() const override { return sock().unacknowledged(); }
  u32 poll(Poller* poller) override;

 private:
  // What Linux's grows to on loopback.
  static constexpr u32 kDefaultSendBuffer = 2626560;

  // Lets a listener's deferred connections be accepted when their time is up.
  class DeferralTimer final : public Timer, public SlabAllocated<DeferralTimer> {
   public:
    explicit DeferralTimer(TcpSock& listener) : listener_(listener) {}

   private:
    Nanoseconds fire(Nanoseconds now) override {
      return now + (listener_.end_some_deferrals(now) ? kMillisecond : kSecond);
    }
    TcpSock& listener_;
  };

  Result<size_t> receive_slowly(IoBuffer& to, IncomingMessage& message) override;
  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override;
  Result<> prepare_to_send(const OutgoingMessage& message, Blocking& blocking);
  void options_changed() override;
  void closed() override;

  Result<> connect(const SocketAddress& address, Blocking& blocking);
  Result<> start_connecting(const SocketAddress& address);

  Result<> disconnect();
  Result<> await_outcome(Blocking& blocking) {
    auto is_settled = [&] { return sock().state != Sock::State::kConnecting; };
    return is_settled() ? Result<>() : blocking.until(sock().writable, is_settled);
  }
  // For a peek, which cannot take what there is and wait for the rest.
  Result<> await_bytes(size_t count, Blocking& blocking) {
    auto has_enough = [&] { return sock().stream.size() >= count || sock().receive_shut; };
    return has_enough() ? Result<>() : blocking.until(sock().readable, has_enough);
  }

  bool is_remote() const { return sock().peer() && !sock().has_local_peer; }
  void size_buffer();
  Result<int> tcp_option(int name) const;
  Result<> set_tcp_option(int name, int number);
  Result<> set_congestion_control(const OptionIn& value);
  Result<> defer_accepting(int seconds);
  Result<> report_state(const OptionOut& value) const;
  int segment_size() const;

  std::atomic<bool> attempting_ = false;  // connect() has yet to report how an attempt ended
  std::atomic<bool> has_listened_ = false;
  std::atomic<DeferralTimer*> deferral_timer_ = nullptr;
};
