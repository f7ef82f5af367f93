// eth0, as the rest of the kernel sees it: one interface, with the sum of its shards' traffic.
#include <lwip/dhcp.h>
#include <lwip/dns.h>

#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/log/log.hh"
#include "kernel/net/inet/inet_sock.hh"
#include "kernel/net/interface/boot_option.hh"
#include "kernel/net/lwip/shard.hh"
#include "kernel/net/lwip/start.hh"

namespace lwip {
namespace {

constexpr Nanoseconds kLongestWaitForLease = 15 * kSecond;

void add(NetworkInterface::Traffic& total, const NetworkInterface::Traffic& part) {
  total.bytes += part.bytes, total.frames += part.frames, total.dropped += part.dropped;
}

class alignas(kCacheLine) EthernetInterface final : public NetworkInterface {
 public:
  using NetworkInterface::publish;
  HardwareAddress hardware_address() const override {
    return Shard::primary().output.card().address;
  }

  Status status() override {
    InShard entered(Shard::primary());
    Status status = {settings(), netif_is_link_up(&Shard::primary().interface) != 0};
    for (u8 index : {0, 1})
      status.name_servers[index] = address_of(*own(dns_getserver)(index)).ipv4();
    for (Shard& shard : Shard::all())
      add(status.received, shard.input.traffic), add(status.sent, shard.output.traffic);
    return status;
  }

  void configure(const Settings& wanted) override {
    InShard entered(Shard::primary());
    Shard::primary().configure(wanted);
  }

  bool has_connection_from(u16 port) override {
    if (port - InetSock::kFirstEphemeral >= InetSock::kEphemeralCount) return false;
    return std::ranges::any_of(Shard::all(), [&](Shard& shard) {
      if (!shard.has_connected) return false;
      InShard entered(shard);
      return shard.connections.has_local_port(port);
    });
  }
};
constinit EthernetInterface eth0;

Result<> start(NetworkCard& card, const NetworkOption& option) {
  ethernet = &eth0;
  TRY(Shard::start_all(card));
  Shard& primary = Shard::primary();
  InShard entered(primary);
  primary.configure(option.settings);
  for (u8 index : {0, 1}) {
    ip_addr_t server = for_lwip(option.name_servers[index]);
    own(dns_setserver)(index, &server);
  }
  if (option.uses_dhcp && own(dhcp_start)(&primary.interface) != ERR_OK) return Error(ENOMEM);
  return {};
}

// There are no interrupts yet, and a card may put the answer in any of its queues.
void await_lease() {
  Nanoseconds limit = monotonic_now() + kLongestWaitForLease;
  for (; !eth0.address() && monotonic_now() < limit; spin_for(kMillisecond)) {
    Shard::primary().clock.fire(monotonic_now());
    for (Shard& shard : Shard::all()) shard.input.run();
  }
  if (!eth0.address()) log_warning("eth0: no answer from a DHCP server yet; going on without one");
}

}  // namespace

void publish_settings(const NetworkInterface::Settings& settings) {
  if (settings.address && settings.address != eth0.address())
    log_info("eth0: address %s", DottedQuad(settings.address).text);
  eth0.publish(settings);
}

}  // namespace lwip

void start_ethernet() {
  std::optional<NetworkOption> option = NetworkOption::parse(boot_info().option("ip"));
  if (!option) return;
  steering::Plan plan = lwip::Shard::plan();
  NetworkCard* card = option->uses_mirror ? *start_mirror(plan) : start_card(option->card, plan);
  if (!card) return;
  if (!lwip::start(*card, *option)) panic("too little memory to boot");
  if (option->uses_dhcp) lwip::await_lease();
}
