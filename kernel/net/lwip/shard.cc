#include "kernel/net/lwip/shard.hh"

#include <lwip/etharp.h>
#include <lwip/ethip6.h>
#include <lwip/init.h>
#include <lwip/nd6.h>

namespace lwip {

PER_CORE PerCore<Shard*> Shard::current_;

Result<> Shard::start_all(NetworkCard& card) {
  auto* shards =
      static_cast<Shard*>(TRY(or_no_memory(allocate_bytes(plan().shards * sizeof(Shard)))));
  all_ = {shards, plan().shards};
  for (Shard& shard : all_) ::new (&shard) Shard;
  for (Shard& shard : all_) TRY(shard.start(card));
  return {};
}

Result<> Shard::start(NetworkCard& card) {
  copy_distance_ = TRY(make_copy(number()));
  output.start(card, number());
  TRY(input.start(card));

  InShard entered(*this);
  own(lwip_init)();
  own(netif_add_noaddr)(&interface, nullptr, [](netif*) -> err_t { return ERR_OK; }, nullptr);
  interface.output = own(etharp_output);
  interface.output_ip6 = own(ethip6_output);
  interface.linkoutput = [](netif*, pbuf* packet) { return current().output.transmit(*packet); };
  interface.mtu = interface.mtu6 = NetworkInterface::kMtu;
  interface.flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_ETHERNET;
  interface.hwaddr_len = std::ranges::copy(card.address, interface.hwaddr).out - interface.hwaddr;
  if (card.adds_checksums) interface.chksum_flags &= ~NETIF_CHECKSUM_GEN_TCP;
  interface.ip6_autoconfig_enabled = is_primary();
  own(netif_set_default)(&interface);
  if (is_primary()) {
    interface.flags |= NETIF_FLAG_MLD6;
    own(netif_create_ip6_linklocal_address)(&interface, true);
  }
  if (is_primary() || input.must_be_polled()) clock.hurry();
  start_tcp();
  TRY(start_udp());
  start_icmp();
  return {};
}

Result<> Shard::check_route(IpAddress address) const {
  u32 differences = address.ipv4() ^ address_of(interface.ip_addr.u_addr.ip4);
  bool is_near =
      !(differences & address_of(interface.netmask.u_addr.ip4)) || address == INADDR_BROADCAST;
  bool has_way = is_near || address.is_ipv6() || interface.gw.u_addr.ip4.addr;
  return netif_is_up(&interface) && netif_is_link_up(&interface) && has_way ? Result<>()
                                                                            : Error(ENETUNREACH);
}

// They would not age while the clock is stopped.
void Shard::forget_neighbours() {
  own(etharp_cleanup_netif)(&interface);
  own(nd6_cleanup_netif)(&interface);
}

}  // namespace lwip

const ip6_addr* glue_ipv6_gateway() {
  const ip6_addr_t& gateway = lwip::Shard::current().ipv6_gateway;
  return lwip::address_of(gateway) ? &gateway : nullptr;
}
