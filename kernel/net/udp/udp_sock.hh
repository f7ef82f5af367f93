// The sock of a UDP socket. Each of its datagrams has a DatagramHeader in place of the sender's
// address.
#pragma once

#include "kernel/net/inet/inet_sock.hh"
#include "kernel/net/socket/datagram_sock.hh"

class UdpSock final : public DatagramSock<InetSock>, public SlabAllocated<UdpSock> {
 public:
  UdpSock() : DatagramSock(SOCK_DGRAM) {}

  static Borrowed<UdpSock> find(Endpoint to, Endpoint from, bool lite = false) {
    return static_cast<UdpSock*>(InetSock::find(SOCK_DGRAM, to, from, lite).get());
  }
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
  // Gives a copy to every sock that would have it.
  static void broadcast(Datagram& datagram, bool lite = false);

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

 private:
  Result<> describe(const Datagram& datagram, IncomingMessage& message) const override;
  void add_control(const DatagramHeader& header, IncomingMessage& message) const;
  Result<size_t> copy_error_out(Datagram& datagram, IoBuffer& to, IncomingMessage& message) const;

  DatagramQueue error_queue_;  // each has a QueuedError in place of the sender's address
};

// Sends a datagram to another machine. The caller holds no lock. The network stack sets this when
// it starts `ethernet`.
inline Result<> (*send_remotely)(const DatagramHeader& header, std::span<const u8> payload,
                                 bool with_checksum);
