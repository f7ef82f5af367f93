// What the socks of UDP and ICMP share. Each of their datagrams has a DatagramHeader in place of
// the sender's address.
#pragma once

#include "kernel/net/inet/inet_sock.hh"
#include "kernel/net/socket/datagram_sock.hh"

class PacketSock : public DatagramSock<InetSock> {
 public:
  static Result<Datagram*> create_datagram(const DatagramHeader& header, size_t size) {
    return Datagram::create(bytes_of(header), size);
  }
  static DatagramHeader header_of(const Datagram& datagram) {
    return load_unaligned<DatagramHeader>(datagram.sender().data());
  }

  // Takes the datagram over, and drops it if there is no room.
  void accept_datagram(Datagram* datagram) {
    if (datagrams.has_room()) return deliver(datagram);
    dropped.fetch_add(1, relaxed);
    delete datagram;
  }
  void accept_copy(const DatagramHeader& header, std::span<const u8> payload);

  // What ICMP, or this machine, says about a datagram that the sock sent.
  struct QueuedError {
    DatagramHeader header;  // from the machine that reports it, to this one
    Endpoint destination;
    sock_extended_err error;
  };
  // A sock hears of it if it has IP_RECVERR, or if it is connected and the error is hard.
  void queue_error(const QueuedError& queued, bool is_hard, std::span<const u8> payload);
  // MSG_ERRQUEUE.
  Result<size_t> receive_error(IoBuffer& to, IncomingMessage& message);
  bool has_queued_errors() const { return !error_queue_.empty(); }
  void clear_error_queue() { error_queue_.discard_all(); }

  std::atomic<u32> dropped = 0;

 protected:
  using DatagramSock::DatagramSock;

 private:
  Result<> describe(const Datagram& datagram, IncomingMessage& message) const final;
  void add_control(const DatagramHeader& header, IncomingMessage& message) const;
  Result<size_t> copy_error_out(Datagram& datagram, IoBuffer& to, IncomingMessage& message) const;

  DatagramQueue error_queue_;  // each has a QueuedError in place of the sender's address
};
