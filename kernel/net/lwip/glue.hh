// The glue between the kernel's socks and lwIP's raw API.
//
// lwIP is single-threaded, so one lock covers it and the card. Its callbacks run under that lock,
// and go on to take the locks of socks and their wait queues. A timer takes it too, so its holder
// must not start or cancel one.
//
// The kernel's table of ports says who listens, and lwIP is never told. It has one listener for TCP
// and one for UDP. An input hook sees each packet first, and gives the listener the packet's port
// number if a socket wants it. So binding, listening and closing leave the lock alone.
#pragma once

#include <lwip/ip.h>
#include <lwip/raw.h>

#include "kernel/net/interface/interface.hh"
#include "kernel/net/tcp/tcp_sock.hh"
#include "kernel/net/udp/udp_sock.hh"

namespace lwip {

// Holds the lock. At its end, the card hears of the frames that were sent.
class [[nodiscard]] LwipLock : Pinned {
 public:
  LwipLock();
  ~LwipLock();
};

inline u32 address_of(const ip_addr_t& address) { return std::byteswap(address.addr); }
inline ip_addr_t for_lwip(u32 address) { return {std::byteswap(address)}; }

// The caller of all that follows holds the lock.

// ENETUNREACH unless the address is on the link, or there is a gateway.
Result<> check_route(u32 address);

// For an input hook: the transport header of the packet that is coming in. Zeros if it is cut
// short.
template <class Header>
Header transport_header(const pbuf* packet) {
  Header header{};
  pbuf_copy_partial(packet, &header, sizeof header, ip_current_header_tot_len());
  return header;
}

struct FourTuple {
  Endpoint from, to;
  bool operator==(const FourTuple&) const = default;
};
inline FourTuple current_tuple(const auto& header) {
  return {{address_of(*ip_current_src_addr()), std::byteswap(header.src)},
          {address_of(*ip_current_dest_addr()), std::byteswap(header.dest)}};
}

// `hook` returns true if it has freed the packet.
inline Result<> add_input_hook(u8 protocol, raw_recv_fn hook) {
  raw_recv(TRY(or_no_memory(raw_new(protocol))), hook, nullptr);
  return {};
}

Result<> start_tcp();
Result<> start_udp();

}  // namespace lwip
