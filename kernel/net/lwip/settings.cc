// How the interface's addresses reach every shard. The primary gets them from a program, from DHCP
// or from a router's advertisement, and publishes them. Each other shard catches up when it is next
// entered.
#include <lwip/dhcp.h>
#include <lwip/nd6.h>
#include <lwip/priv/nd6_priv.h>

#include "kernel/net/lwip/shard.hh"

namespace lwip {
namespace {

using Settings = NetworkInterface::Settings;
static_assert(Settings().ipv6_addresses.size() == LWIP_IPV6_NUM_ADDRESSES);

constinit IpAddress chosen_ipv6_gateway;  // by a program, and in place of any that is advertised
constinit std::atomic<bool> has_link;

IpAddress advertised_gateway() {
  for (const auto& router : std::span(&own(default_router_list[0]), LWIP_ND6_NUM_ROUTERS)) {
    if (router.neighbor_entry && router.invalidation_timer)
      return address_of(router.neighbor_entry->next_hop_address);
  }
  return {};
}

Settings settings_of(const netif& interface) {
  Settings settings = {address_of(interface.ip_addr.u_addr.ip4),
                       address_of(interface.netmask.u_addr.ip4),
                       address_of(interface.gw.u_addr.ip4), netif_is_up(&interface) != 0};
  for (size_t index = 0; index < settings.ipv6_addresses.size(); index++) {
    if (ip6_addr_isvalid(interface.ip6_addr_state[index]))
      settings.ipv6_addresses[index] = address_of(interface.ip6_addr[index]);
  }
  return settings;
}

void set_link(netif& interface, bool is_up) {
  own(is_up ? netif_set_link_up : netif_set_link_down)(&interface);
}

}  // namespace

void Shard::apply(const Settings& wanted) {
  Settings old = settings_of(interface);
  ip_addr_t address = for_lwip(wanted.address), netmask = for_lwip(wanted.netmask),
            gateway = for_lwip(wanted.gateway);
  own(netif_set_addr)(&interface, ip_2_ip4(&address), ip_2_ip4(&netmask), ip_2_ip4(&gateway));
  for (size_t index = 0; index < wanted.ipv6_addresses.size(); index++) {
    IpAddress fresh = wanted.ipv6_addresses[index];
    if (fresh == old.ipv6_addresses[index]) continue;
    own(netif_ip6_addr_set_state)(&interface, index, IP6_ADDR_INVALID);
    if (!fresh) continue;
    interface.ip6_addr[index] = for_lwip(fresh);
    interface.ip6_addr_valid_life[index] = interface.ip6_addr_pref_life[index] =
        IP6_ADDR_LIFE_STATIC;
    own(netif_ip6_addr_set_state)(&interface, index, IP6_ADDR_PREFERRED);
  }
  own(wanted.up ? netif_set_up : netif_set_down)(&interface);
}

// Whoever sets an address takes over from DHCP.
void Shard::configure(const Settings& wanted) {
  Settings old = ethernet->settings();
  if (wanted.address != old.address || wanted.netmask != old.netmask)
    own(dhcp_release_and_stop)(&interface);
  if (wanted.ipv6_gateway != old.ipv6_gateway) chosen_ipv6_gateway = wanted.ipv6_gateway;
  apply(wanted);
  review_settings();
}

void Shard::review_settings() {
  bool is_linked = output.card().has_link();
  set_link(interface, is_linked);
  Settings settings = settings_of(interface);
  settings.ipv6_gateway = chosen_ipv6_gateway ?: advertised_gateway();
  if (settings == ethernet->settings() && is_linked == has_link) return;
  has_link = is_linked;
  publish_settings(settings);
  settings_version_++;
  follow_settings();
  for (Shard& shard : all()) {
    if (shard.has_had_connections) shard.input.interrupt();
  }
}

// The next tick ends the connections whose address has gone.
void Shard::follow_settings() {
  followed_version_ = settings_version_.load();
  Settings settings = ethernet->settings();
  if (!is_primary()) {
    Output::Silence silence(output);  // the primary has announced the addresses
    set_link(interface, has_link);
    apply(settings);
    interface.rs_count = 0;
  }
  ipv6_gateway = std::bit_cast<ip6_addr_t>(settings.ipv6_gateway.raw());
  own(nd6_clear_destination_cache)();
  connections.wake_all();
}

}  // namespace lwip
